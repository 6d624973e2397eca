"""`tocsin preview`, which has no database, no daemon and no secret."""

import json
import re

import httpx
import pytest
from click.testing import CliRunner

from actors.rules.errors import PlanError
from commands.preview.command import command
from commands.preview.payloads import as_stored
from tests.preview import shop
from tests.support.batches import HTTP, person, pushes
from tests.support.daemon import tocsin


@pytest.fixture
def preview(tmp_path, monkeypatch):
    monkeypatch.chdir(shop.make(tmp_path))
    return lambda *args, **options: CliRunner().invoke(command, args, **options)


def messages(done):
    assert done.exit_code == 0, done.output
    return {(m["medium"], m["envelope"]): m for m in json.loads(done.stdout)["messages"]}


async def test_it_prints_every_envelope_of_the_sample(tmp_path):
    done = await tocsin("preview", "order.shipped", "--locale", "FR_ca", cwd=shop.make(tmp_path))

    row, push, email, post, slack, telegram, unused = re.split(r"\n\n(?=\w)", done.stdout)
    assert row.splitlines() == [
        "in_app  in_app[1], to user ana, fr",
        "  La commande 1042 est partie",
        "  Thank you, Ada Byron.",
        "  /orders/1042",
    ]
    assert push.startswith("push  in_app[1]")
    for line in "Cc: books@example.org", "From: Northwind <orders@", "1042 est en route":
        assert line in email
    assert post.startswith("webhook  post, to Slack")
    for medium, shown in ("slack", slack), ("telegram", telegram):
        assert shown.startswith(f"{medium}  in_app[1], to user ana, fr\n  La commande 1042")
    assert unused == "email  email[1]\n  nothing, as its condition is false\n"


async def test_it_shows_what_a_daemon_sends(app, sandbox, daemons):
    payload = {"customer": "ada", "order": 7, "gift": False}
    await person(app, "ada", sandbox)
    await app.call("set_user", "ada", {"name": "Ada Byron", "locale": "fr"})
    await app.call("set_webhook", "room", {"url": sandbox.discord.room().url, "format": "discord"})
    settings = {"brand": {"name": "Northwind"}, "app_url": "https://shop.example.org"}
    daemon = await daemons.start(HTTP | settings, catalog=shop.CATALOG)
    await app.send("order.shipped", payload)
    await app.delivered()

    done = await daemon.command(
        "preview", "order.shipped", json.dumps(payload), "--locale=fr", "--json"
    )

    _, push, email, post, *_ = json.loads(done.stdout)["messages"]
    [sent], [pushed] = sandbox.resend.accepted, pushes(sandbox)
    [posted] = sandbox.discord.accepted
    assert (posted.title, posted.body, posted.link) == (post["title"], post["body"], post["url"])
    real_link = sent.json["headers"]["List-Unsubscribe"].strip("<>")
    shown_link = email["body"].split()[-1]
    assert (pushed["title"], pushed["body"]) == (push["title"], push["body"])
    assert (sent.subject, sent.text, sent.html) == tuple(
        email[part].replace(shown_link, real_link) for part in ("title", "body", "html")
    )


def test_it_shows_all_that_an_envelope_has_besides_its_text(preview, tmp_path):
    shop.make(tmp_path, shop.RICH)
    shown = {each["medium"]: each for each in messages(preview("invoice.due", "--json")).values()}
    row, push, email, post, text = map(shown.get, ["in_app", "push", "email", "webhook", "sms"])

    for each in row, push:
        assert each["image"] == "https://shop.example.org/invoices/1042.svg"
        assert each["actions"] == [{"label": "Pay", "url": "/pay/1042"}]
    assert push["details"] == {"apns.sound": "coin.caf"}
    assert email["details"] == {
        "From": "Billing <billing@example.org>",
        "To": "ada@example.org",
        "Reply-To": "help@example.org",
        "Attachments": "invoice.txt, terms.pdf",
        "X-Invoice": "1042",
    }
    assert post["title"] == "Invoice 1042 is due"
    assert (text["body"][-3:], text["details"]) == ("...", {"Size": "3 segments of GSM-7"})

    local = json.dumps({"user": "ana", "phone": "555 2671", "number": 1, "files": []})
    assert "nothing, as the number is not" in preview("invoice.due", local).stdout
    shop.make(tmp_path, shop.RICH.replace("Billing <billing@example.org>", "{{ user }}"))
    done = preview("invoice.due")
    assert (done.exit_code, "email[1].from" in done.stderr) == (1, True), done.output


def test_a_batch_is_shown_at_any_size_and_notify_needs_no_catalog(preview, tmp_path):
    shown = messages(preview("post.liked", "--count=70", "--json"))
    assert [each["title"] for each in shown.values()] == ["Ben and 69 more liked it"]

    (tmp_path / "tocsin.toml").unlink()
    payload = '\ufeff{"group": "staff", "title": "Hi\\u001b[2J"}\r\n'
    assert "\x1b" not in preview("notify", "-", input=payload, color=False).output
    shown = messages(preview("notify", "-", "--json", input=payload))
    assert [each["to"] for each in shown.values()] == ["group staff"] * 4


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["order.shipped", '{"customer": "ana", "gift": false}'], 1, "'order'"),
        (["order.shiped"], 1, "did you mean 'order.shipped'"),
        (["order.shipped", "[]"], 1, "must be a JSON object"),
        (["notify", '{"user": "a", "title": "\\u0000"}'], 1, "NUL"),
        (["dm_message"], 1, "--dry-run"),
        (["order.shipped", "{oops"], 2, "not valid JSON"),
        (["order.shipped", '{"n": NaN}'], 2, "not valid JSON"),
        (["order.shipped", "--locale=english!"], 2, "not a locale"),
        (["order.shipped", "--timezone=Mars"], 2, "not a time zone"),
        (["order.shipped", "--catalog=absent.toml"], 2, "cannot be read"),
        ([], 2, "name a KIND"),
    ],
)
def test_it_says_why_it_shows_nothing(preview, args, status, words):
    done = preview(*args)
    assert (done.exit_code, done.stdout) == (status, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    ("written", "mistake", "status", "words"),
    [
        ("", "", 0, "Rendered 2 samples in en, fr."),
        ("est en route", "{{ route }}", 1, "subject.fr"),
        ("{{ batch.count - 1 }}", "{{ others }}", 1, "(with --count 2)"),
        ("sample = { author", "# { author", 0, "post.liked: not tried"),
        ("sample =", "#", 1, "nothing was checked"),
    ],
)
def test_a_check_tries_every_sample_locale_and_batch(
    preview, tmp_path, written, mistake, status, words
):
    shop.make(tmp_path, shop.CATALOG.replace(written, mistake))
    done = preview("--check")
    assert (done.exit_code, words in done.output) == (status, True), done.output


def test_a_layout_that_a_daemon_would_pass_over_is_a_failure(preview, tmp_path):
    shop.make(tmp_path, shop.MARKDOWN + '[wording.fr]\nemail_button = "Voir"')
    shop.lay_out(tmp_path, "{% if locale == 'fr' %}{{ palette.bleu }}{% endif %}")

    [email] = messages(preview("paid", "--json")).values()
    assert "<strong>€1,234.50</strong>" in email["html"]
    done = preview("paid", "--locale=fr", "--json")
    assert (done.exit_code, "bleu" in json.loads(done.stdout)["error"]) == (1, True)
    assert preview("--check").exit_code == 1


def test_a_failure_is_json_too(preview):
    done = preview("order.shipped", "{}", "--json")
    assert (done.exit_code, "customer" in json.loads(done.stdout)["error"]) == (1, True)


async def test_a_payload_is_read_as_the_database_would_store_it(app):
    for text in [
        '{"long": 1, "b": [1e3, 1.50, -0, -0.0, 2E-3, 12345678901234567890123456789012.5]}',
        '{"é": {"zz": null, "a": true, "a": false}, "ab": "\\u00e9\\n\\"\\ud83c\\udf89\\u0001"}',
    ]:
        assert as_stored(text) == await app.value("select $1::text::jsonb::text", text)
    for text in '{"n": 1e999999}', json.dumps({"s": "x" * 2**20}), '{"a":' * 65 + "1" + "}" * 65:
        with pytest.raises(PlanError):
            as_stored(text)


def test_the_page_starts_on_a_broken_catalog_and_answers_no_other_site(tmp_path):
    with (
        shop.serving(shop.make(tmp_path, "[kinds")) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        assert "not valid TOML" in client.get("/state").json()["problem"]
        shop.make(tmp_path)
        assert client.get("/state").json()["locales"] == ["en", "fr"]
        for headers in {"host": "elsewhere.example"}, {"origin": "https://elsewhere.example"}:
            assert client.get("/state", headers=headers).status_code == 403
