from ipaddress import ip_network
from operator import attrgetter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands.config.file import find_control_socket
from commands.config.loader import all_settings, variable_for
from commands.config.settings import Config, ConfigError, in_section, load_catalog, load_config
from supervision.settings import SettingError

URL = "postgresql://app:hunter2@db.example/app"
DATABASE = f'database_url = "{URL}"\n'
KEYS = [setting for setting in all_settings(Config) if not setting.is_section]
SECRETS = [setting for setting in KEYS if setting.is_secret]


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture
def load(tmp_path):
    def load(text=DATABASE, **environ):
        path = tmp_path / "tocsin.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, {"HOME": "/home/ada", **environ})

    return load


@pytest.fixture
def refusal(load):
    def refusal(*args, **environ):
        with pytest.raises(ConfigError) as raised:
            load(*args, **environ)
        assert raised.value.exit_code == 2
        assert "hunter2" not in raised.value.message
        return raised.value.message

    return refusal


def test_no_configuration_means_the_private_database():
    config = load_config(None, {"HOME": "/home/ada"})
    assert config.embedded
    assert config.control_socket == Path("/home/ada/.local/state/tocsin/control.sock")
    assert config.http is None
    assert load_config(None, {"XDG_STATE_HOME": "/var/lib"}).state_dir == Path("/var/lib/tocsin")


@pytest.mark.parametrize(
    ("key", "default"),
    [
        ("default_locale", "en"),
        ("poll_interval", 1),
        ("fanout.reactions", "channel"),
        ("sweeper.interval", 15),
        ("sweeper.stuck_after", 60),
        ("sweeper.max_attempts", 5),
        ("sweeper.retention_days", 90),
        ("outbound.timeout", 15),
        ("push.batch_size", 200),
        ("email.batch_size", 100),
        ("email.max_attempts", 8),
        ("email.retry_base", 60),
        ("email.retry_cap", 6 * 3600),
        ("email.unread_after", None),
        ("email.resend.rate", 10),
    ],
)
def test_defaults_that_deployments_rely_on(load, key, default):
    assert attrgetter(key)(load()) == default


def test_a_file_must_name_its_database(load, refusal):
    assert refusal("poll_interval = 2").startswith("database_url: is not set")
    assert load("", DATABASE_URL=URL).database_url == URL
    assert load('database_url = "Embedded"', DATABASE_URL=URL).embedded


def test_which_file_is_read():
    for name in ("tocsin", "variable", "option"):
        Path(f"{name}.toml").write_text(f'{DATABASE}app_url = "https://{name}"')
    environ = {"TOCSIN_CONFIG": "variable.toml"}
    assert load_config(None, {}).app_url == "https://tocsin"
    assert load_config(None, environ).app_url == "https://variable"
    assert load_config(Path("option.toml"), environ).app_url == "https://option"
    with pytest.raises(ConfigError, match=r"absent\.toml cannot be read"):
        load_config(None, {"TOCSIN_CONFIG": "absent.toml"})


def test_sections_and_paths(load, tmp_path):
    config = load(
        DATABASE
        + """
        state_dir = "~/state"
        catalog = "kinds/catalog.toml"
        poll_interval = 0.25
        fanout.reactions = "Author"
        outbound.allow_networks = ["10.0.0.0/8", "::1"]
        email.from = "Tocsin <n@example.org>"
        app_url = " "
        http.api_key = "0123456789abcdef0123456789abcdef"
        """
    )
    assert config.control_socket == Path("/home/ada/state/control.sock")
    assert config.catalog == tmp_path / "kinds/catalog.toml"
    assert config.poll_interval == 0.25
    assert config.fanout.reactions == "author"
    assert config.outbound.allow_networks == (ip_network("10.0.0.0/8"), ip_network("::1/128"))
    assert config.email.sender == "Tocsin <n@example.org>"
    assert config.app_url is None
    assert config.http.listen == "127.0.0.1:8730"


def test_a_file_saved_on_windows(load, refusal):
    text = DATABASE + "[push]\nbatch_size = 7\n"
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text)
    assert "UTF-8" in refusal(text.encode("utf-16"))
    assert "UTF-8" in refusal(text.encode("utf-16-le"))


def test_overrides(load):
    config = load(
        DATABASE + 'push.batch_size = 7\npush.web.private_key_file = "absent"',
        TOCSIN_PUSH__BATCH_SIZE="9",
        TOCSIN_PUSH__WEB__PRIVATE_KEY="12345\n",
        TOCSIN_POLL_INTERVAL="0.5",
        TOCSIN_CATALOG="catalog.toml",
        TOCSIN_EMAIL__FROM="n@example.org",
        TOCSIN_HTTP__LISTEN="127.0.0.1:9",
        TOCSIN_HTTP__API_KEY="0123456789abcdef" * 2,
        TOCSIN_APP_URL="",
        TOCSIN_PORT="tcp://10.0.0.1:8730",
        TOCSIN_LOG_LEVEL="debug",
    )
    assert (config.push.batch_size, config.poll_interval) == (9, 0.5)
    assert config.push.web.private_key == "12345"
    assert config.catalog == Path.cwd() / "catalog.toml"
    assert config.email.sender == "n@example.org"
    assert config.http.listen == "127.0.0.1:9"
    assert config.app_url is None


@pytest.mark.parametrize("text", ["10.0.0.0/8,::1", "10.0.0.0/8, ::1,", '["10.0.0.0/8", "::1"]'])
def test_a_list_in_a_variable(load, text):
    networks = load(TOCSIN_OUTBOUND__ALLOW_NETWORKS=text).outbound.allow_networks
    assert networks == (ip_network("10.0.0.0/8"), ip_network("::1/128"))


def test_order_of_sources(load, tmp_path):
    (tmp_path / "push.web.private_key").write_text("credential\n")
    environ = {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    in_file = DATABASE + 'push.web.private_key = "file"'
    assert load(**environ).push.web.private_key == "credential"
    environ["VAPID_PRIVATE_KEY"] = "fallback"
    assert load(**environ).push.web.private_key == "fallback"
    assert load(in_file, **environ).push.web.private_key == "file"
    environ["TOCSIN_PUSH__WEB__PRIVATE_KEY"] = "override"
    assert load(in_file, **environ).push.web.private_key == "override"


@pytest.mark.parametrize("setting", SECRETS, ids=lambda setting: setting.key)
def test_every_secret_can_be_a_file_and_stays_out_of_reprs(load, tmp_path, setting):
    (tmp_path / "secret").write_bytes(f"{URL}\r\n".encode("utf-8-sig"))
    config = load(f'{setting.key}_file = "secret"', DATABASE_URL="embedded")
    section = config
    for name in setting.key.split(".")[:-1]:
        section = getattr(section, name)
    assert getattr(section, setting.field.name) == URL
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[push]\nbatchsize = 1", "unknown key 'push.batchsize'; did you mean push.batch_size?"),
        ("[webhook]", "unknown section 'webhook'; did you mean webhooks?"),
        ("[smtp]", "did you mean email.smtp? It goes under [email]"),
        ("[push]\ncatalog = 'c'", "did you mean catalog? It goes above the first section"),
        ("[Push]", "did you mean push?"),
        ("[outbound]\nzzz = 1", "the choices here are timeout, ca_file"),
        ("push.batch_size = '20'", "push.batch_size: must be a whole number"),
        ("push.batch_size = ''", "push.batch_size: must be a whole number"),
        ("push.batch_size = 1.5", "push.batch_size: must be a whole number"),
        ("push.batch_size = true", "push.batch_size: must be a whole number"),
        ("push.retry_cap = '5m'", "push.retry_cap: must be a number"),
        ("push.retry_cap = nan", "push.retry_cap: must be a number"),
        ("push.retry_cap = 1e300", "push.retry_cap: must be a number"),
        ("email.batch_size = 101", "email.batch_size: must be above 0 and at most 100"),
        ("email.from = 3", "email.from: must be text"),
        ("fanout.reactions = 'all'", 'fanout.reactions: must be "channel" or "author"'),
        ("outbound.allow_networks = ['10.0.0.1/8']", "allow_networks: must be a list, each item a"),
        ("app_url = 'app.example.org'", "app_url: must be a whole URL"),
        ("email.smtp = 'smtp://a:hunter2@b'", "email.smtp: is a section"),
        ("email.smtp.url = ['hunter2']", "email.smtp.url: must be text"),
        ("email.smtp.url_file = 'hunter2'", "email.smtp.url_file: the file (relative to"),
        ("email.smtp.url_file = '/dev/null'", "email.smtp.url_file: the file is empty"),
        ("email.smtp.url_file = '/dev/zero'", "email.smtp.url_file: the file is over 4 MiB"),
        ("database_url_file = 'f'", "database_url and database_url_file are both set"),
        ("email.smtp.url = hunter2", "not valid TOML: Invalid value (at line 2"),
        pytest.param("x = " + "[" * 5_000, "nested", id="deep"),
    ],
)
def test_a_mistake_names_its_key_and_fix(refusal, text, expected):
    assert expected in refusal(DATABASE + text)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("TOCSIN_PUSH__BATCHSIZE", "did you mean $TOCSIN_PUSH__BATCH_SIZE?"),
        ("TOCSIN_PUSH_WEB_PRIVATE_KEY", "did you mean $TOCSIN_PUSH__WEB__PRIVATE_KEY?"),
        ("TOCSIN_DATABSE_URL", "did you mean $TOCSIN_DATABASE_URL?"),
        ("TOCSIN_X__Y", "$TOCSIN_X__Y is not a setting"),
        ("TOCSIN_PUSH__TTL", "push.ttl (from $TOCSIN_PUSH__TTL): must be a number"),
    ],
)
def test_a_mistaken_variable(refusal, variable, expected):
    assert expected in refusal(**{variable: "hunter2"})


@given(st.sampled_from(KEYS), st.text(), st.booleans())
def test_any_variable_loads_or_is_refused_by_name(setting, text, as_list):
    try:
        load_config(None, {variable_for(setting.key): "[" * as_list + text})
    except ConfigError as error:
        message = error.message
    else:
        return
    assert message.startswith(setting.key.partition(".")[0])


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "PostgreSQL+asyncpg"])
@pytest.mark.parametrize(
    "rest", ["u:p%40@h:5432/d?sslmode=require", "/d?host=/run/a@b", "u@[::1]:1,h:2/d", ""]
)
def test_database_urls(load, scheme, rest):
    assert load("", DATABASE_URL=f"{scheme}://{rest}").database_url == f"postgresql://{rest}"


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "hunter2?x", "x@hunter2"])
def test_an_unescaped_password_is_explained_and_not_shown(refusal, password):
    message = refusal("", DATABASE_URL=f"postgresql://app:{password}@db/app")
    assert message.startswith("database_url (from $DATABASE_URL):")
    assert "percent-encode" in message


@pytest.mark.parametrize("text", ["", "state_dir = 's'", "control_socket = '~/c.sock'"])
@pytest.mark.parametrize(
    "environ", [{}, {"TOCSIN_STATE_DIR": "e"}, {"TOCSIN_CONTROL_SOCKET": "/run/e.sock"}]
)
def test_the_control_socket_is_found_without_the_secrets(load, tmp_path, text, environ):
    expected = load(DATABASE + text, **environ).control_socket
    path = tmp_path / "tocsin.toml"
    path.write_text(f"database_url_file = 'unreadable'\n{text}")
    assert find_control_socket(path, {"HOME": "/home/ada", **environ}) == expected


def test_a_late_mistake_gets_its_section():
    with pytest.raises(ConfigError, match=r"^push\.web\.subject: no$"), in_section("push.web"):
        raise SettingError("subject", "no")


def test_catalog(load, tmp_path):
    config = load(DATABASE + "catalog = 'catalog.toml'")
    with pytest.raises(ConfigError, match=r"catalog\.toml cannot be read"):
        load_catalog(config)
    text = '[[kinds.paid.in_app]]\r\nuser = "user_id"\r\ntitle = "Paid"\r\n'
    (tmp_path / "catalog.toml").write_bytes(text.encode("utf-8-sig"))
    assert "paid" in load_catalog(config).kinds
    assert "paid" not in load_catalog(load()).kinds
    (tmp_path / "catalog.toml").write_text(text.replace("title", "titel"))
    with pytest.raises(ConfigError, match=r"catalog\.toml: .*paid"):
        load_catalog(config)


def test_the_manual_lists_every_key_under_its_section():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    documented = set()
    for part in manual.split("\n## "):
        heading, *lines = part.splitlines()
        if heading.startswith("`[") or heading == "Top level":
            prefix = "" if heading == "Top level" else heading.strip("`[]") + "."
            documented |= {prefix + line.split("`")[1] for line in lines if line.startswith("| `")}
    assert documented == {setting.key for setting in KEYS}


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("?schema=public", ""),
        ("?connect_timeout=10&sslmode=require&channel_binding=prefer", "?sslmode=require"),
        ("?supa=base-pooler.x&pgbouncer=true&currentSchema=app&", ""),
        ("?options=-c%20a.b%3D1&TimeZone=UTC&sslsni=1", "?options=-c%20a.b%3D1&TimeZone=UTC"),
        ("?tcp_user_timeout=5&pool.size=1", "?tcp_user_timeout=5&pool.size=1"),
        ("?sslmode=require&channel_binding=require", "?sslmode=verify-full"),
        ("?ssl=true", "?sslmode=require"),
        ("?ssl=false", ""),
        ("?sslmode=verify_full&ssl=1", "?sslmode=verify-full"),
        ("?ssl=true&sslmode=disable", "?sslmode=require"),
        ("?sslMode=no-verify", "?sslmode=require"),
        ("?sslmode=require&sslaccept=strict", "?sslmode=verify-full"),
    ],
)
def test_other_drivers_options_are_translated_or_left_out(load, query, kept):
    assert load("", DATABASE_URL=URL + query).database_url == URL + kept


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("ssl=true", "verify-full"),
        ("ssl&currentSchema=app", "verify-full"),
        ("ssl=", "verify-full"),
        ("ssl=true&sslmode=require", "require"),
        ("ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", "require"),
        ("sslmode=require&channelBinding=require", "verify-full"),
    ],
)
def test_a_jdbc_url_gets_the_security_that_jdbc_gives_it(load, query, mode):
    assert load("", DATABASE_URL=f"jdbc:{URL}?{query}").database_url == f"{URL}?sslmode={mode}"


@pytest.mark.parametrize("option", ["gssencmode=require", "ssl=maybe", "sslmode=verify"])
def test_security_that_cannot_be_given_is_not_dropped_in_silence(refusal, option):
    assert f"value of {option.partition('=')[0]} " in refusal("", DATABASE_URL=f"{URL}?{option}")


@pytest.mark.parametrize("printed", [f"psql '{URL}'", f'"{URL}"', f"jdbc:{URL}"])
def test_a_url_is_taken_as_a_console_prints_it(load, printed):
    assert load("", DATABASE_URL=printed).database_url == URL


def test_a_no_break_space_is_named(refusal):
    assert "no-break space" in refusal(f"{DATABASE}poll_interval =\u00a01")
