import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.catalog.kinds import BUILT_IN_KINDS
from actors.rules.errors import CatalogError, PlanError
from tests.support.catalog import parse_catalog

KIND = '[kinds."a.b"]\n'
IN_APP = '[[kinds."a.b".in_app]]\n'
EMAIL = '[[kinds."a.b".email]]\nsubject = "s"\ntext = "t"\n'
TO_USER = IN_APP + 'user = "u"\n'
VALID = TO_USER + 'title = "t"\n'
TITLED = IN_APP + 'title = "t"\n'
GROUPS = '[groups]\nclub_managers = "select $1"\nstaff = "select \'$1\' -- $2"\n'


def refusal(text, default_locale="en"):
    with pytest.raises(CatalogError) as caught:
        parse_catalog(text, default_locale)
    return str(caught.value)


def test_empty_text_is_the_empty_catalog():
    catalog = parse_catalog("", "en")
    assert (catalog.kinds, catalog.categories) == ({}, ())
    assert catalog.dedup_key("notify", {}) is None
    assert not catalog.is_sensitive("notify")


def test_categories_and_sensitivity_are_known_without_a_payload():
    catalog = parse_catalog(
        '[kinds]\na = {category = "z", sensitive = true}\nb = {}\nc = {category = "z"}', "en"
    )
    assert catalog.categories == ("general", "z")
    assert [catalog.is_sensitive(kind) for kind in "ab"] == [True, False]


def test_a_dedup_key_is_rendered_exactly_and_never_from_a_null():
    catalog = parse_catalog('kinds.k.dedup_key = "{{ id }}"', "en")
    assert catalog.dedup_key("k", {"id": 42}) == catalog.dedup_key("k", {"id": "42"}) == "42"
    assert catalog.dedup_key("k", {"id": "a  <b>\n"}) == "a  <b>\n"
    assert catalog.dedup_key("k", {"id": ""}) is None
    with pytest.raises(PlanError, match="dedup_key prints a null"):
        catalog.dedup_key("k", {"id": None})
    with pytest.raises(PlanError, match="dedup_key needs 'id'"):
        catalog.dedup_key("k", {})


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        (KIND + 'catgory = "x"', "catgory", "did you mean 'category'?"),
        (KIND + "zzz = 1", "zzz", "the choices are category, dedup_key"),
        (KIND + 'category = " "', "category", "must not be empty"),
        (KIND + 'critical = "true"', "critical", "true or false, without quotes"),
        (KIND + 'expires_after = "1h"', "expires_after", "number of seconds"),
        (KIND + "expires_after = nan", "expires_after", "above 0"),
        (KIND + "expires_after = true", "expires_after", "number of seconds"),
        (KIND + "max_recipients = 5", "max_recipients", "without targeted"),
        (KIND + "max_recipients = 0", "max_recipients", "at least 1"),
        (KIND + 'dedup_key = "{{ recipient.id }}"', "dedup_key", "payload.recipient"),
        (KIND + 'targeted = "u"', "targeted", "exactly one in_app envelope, not 0"),
        (KIND + 'targeted = "u"\n' + VALID * 2, "targeted", "not 2"),
        (KIND + 'targeted = "u"\n' + TITLED + 'group = "g"', "in_app[1].group", 'users = "u"'),
        (KIND + 'targeted = "u"\n' + VALID + EMAIL + 'group = "g"', "email[1].group", "targeted"),
        ('[kinds."a.b".in_app]\nuser = "u"\ntitle.en = "t"', "in_app", "double brackets"),
        (KIND + "email = true", "email", "double brackets"),
        (KIND + 'email = ["x"]', "email", "double brackets"),
        ('[[kinds."a.b".inapp]]\nuser = "u"', "inapp", "did you mean 'in_app'?"),
        (TITLED, "in_app[1]", "add one of user, users, group"),
        (VALID + VALID + 'users = "v"', "in_app[2]", "more than one target (user, users)"),
        (TITLED + 'address = "a"', "in_app[1].address", "use 'user'"),
        (TITLED + 'user = "{{ u }}"', "in_app[1].user", "without braces"),
        (TITLED + "users = [1, 2]", "in_app[1].users", "name of a payload field"),
        (TO_USER, "in_app[1].title", "is required"),
        (TO_USER + 'title = ""', "in_app[1].title", "must not be empty"),
        (VALID + 'bdy = "x"', "in_app[1].bdy", "did you mean 'body'?"),
        (VALID + "critical = true", "in_app[1].critical", "above the kind's first envelope"),
        (VALID + 'when = "{{ a }}"', "in_app[1].when", "without braces"),
        (VALID + 'when = "a) or (b"', "in_app[1].when", "write a condition"),
        (VALID + 'when = "a | lenght"', "in_app[1].when", "did you mean 'length'?"),
        (VALID + 'when = "recipient.name"', "in_app[1].when", "once for the event"),
        (EMAIL + 'user = "u"\nbody = "x"', "email[1].body", "use 'text'"),
        (EMAIL + 'user = "u"\nlocale = "l"', "email[1].locale", "only goes with address"),
        (EMAIL + 'address = "a"\nexcept = "u"', "email[1].except", "use when"),
        (TO_USER + 'title.fr = "t"', "in_app[1].title", "add 'en'"),
        (TO_USER + 'title.fr-CA = "t"', "in_app[1].title", "add 'en'"),
        (TO_USER + 'title.english = "t"', "in_app[1].title.english", "like en or fr-CA"),
        (TO_USER + 'title = {en = "t", EN = "u"}', "in_app[1].title.EN", "given twice"),
        (TO_USER + "title.en = 3", "in_app[1].title.en", "text in quotes"),
        (GROUPS + TITLED + 'group = "club_managers"', "in_app[1].group", "club_managers:{{"),
        (GROUPS + TITLED + 'group = "staff:{{ a }}"', "in_app[1].group", 'write "staff"'),
        (GROUPS + TITLED + 'group = "club_manager:1"', "in_app[1].group", "'club_managers'?"),
        (TITLED + 'group = "Everyone"', "in_app[1].group", "did you mean 'everyone'?"),
    ],
)
def test_a_mistake_names_the_kind_the_key_and_the_fix(text, key, fix):
    message = refusal(text)
    assert message.startswith(f'kinds."a.b".{key}: ')
    assert fix in message


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("{{ a", "expected 'end of print statement'"),
        ("a\\n{% endif %}", "line 3: "),
        ("{% if a %}{{ a | uper }}{% endif %}", "did you mean 'upper'?"),
        ("{% if a is defnied %}{% endif %}", "did you mean 'defined'?"),
        ("{{ a | random }}", "unknown filter"),
        ("{% include 'x' %}", "there is no template file"),
        ("{{ recipient.nam }}", "did you mean 'name'?"),
        ("{{ recipient['mail'] }}", "did you mean 'email'?"),
        ("{{ a.items() }}", "object | items"),
        ("{{ now() }}", "unknown function 'now'"),
        pytest.param("{{" + "(" * 999 + "1" + ")" * 999 + "}}", "too deeply", id="deep"),
    ],
)
def test_a_broken_template_is_refused_at_load(source, fix):
    message = refusal(f'{TO_USER}title = {{en = "t", fr = "{source}"}}')
    assert message.startswith('kinds."a.b".in_app[1].title.fr: ')
    assert fix in message


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("[kinds.user.banned]", "user.banned"),
        ('[kinds.user.banned]\ncategory = "x"', "user.banned"),
        ('[[kinds.match.result.diverged.in_app]]\nuser = "u"', "match.result.diverged"),
        ("[kinds.auth.email.changed]\ncritical = true", "auth.email.changed"),
        ("[kinds.reaction.added]", "reaction.added"),
    ],
)
def test_a_dotted_name_without_quotes_is_shown_with_them(text, name):
    assert f'[kinds."{name}"]' in refusal(text)


@pytest.mark.parametrize("name", [*BUILT_IN_KINDS, "mention", "keyword"])
def test_a_built_in_name_is_taken(name):
    assert refusal(f"[kinds.{name}]").startswith(f"kinds.{name}: this name is built in")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[kinds]\n[oops", "not valid TOML"),
        ("[kinds.a]\r\ncritical =\u00a0true", "line 2, column 11); replace the no-break space"),
        ("[kind.a]", "kind: unknown key; did you mean 'kinds'?"),
        ("[[kinds.a]]", "kinds.a: must be a table, headed [kinds.a]"),
        ('[kinds."a b"]', "no space"),
        ('groups.everyone = "select 1"', "groups.everyone: this group is built in"),
        ('groups."a:b" = "select 1"', "no colon"),
        ('groups.a = "select $1, $3"', "can use only"),
        ("groups.a = [1]", "groups.a: must be text"),
    ],
)
def test_a_mistake_outside_a_kind_is_explained(text, expected):
    assert expected in refusal(text)


def test_the_default_locale_must_be_one():
    assert refusal("", "English").startswith("default_locale: 'English'")


@given(
    st.sampled_from(["title", "when", "group"]),
    st.lists(st.sampled_from([*"(){}[]|.,=1a ", "{{", "}}", "{%", "%}", "if ", "self", "set "])),
)
def test_any_template_loads_or_raises_a_catalog_error(key, pieces):
    keys = {"group": "g", "title": "t", key: "".join(pieces)}
    text = IN_APP + "".join(f'{name} = "{value}"\n' for name, value in keys.items())
    with contextlib.suppress(CatalogError):
        assert list(parse_catalog(text, "en").kinds) == ["a.b"]
