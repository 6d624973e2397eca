"""However something is typed, the SQL functions and the daemon take it for the same thing."""

import json
import random
from contextlib import suppress

import asyncpg
import pytest

from actors.rules.errors import PlanError
from actors.rules.parsing.addresses import hash_if_usable, normalise_address
from actors.rules.parsing.ids import as_id
from actors.rules.parsing.payloads import parse_payload
from storage.connection.migrate import migrate
from tests.support.database import administer, connect

ALPHABETS = [
    "abIZ09-",
    "aüÜßẞÉe\u0301İıñ",
    "σςΣΟΔόΆ",
    "Яяёщї",
    "例え日本語ｶﾞ",
    "한국",
    "مصر",
    "ＥｘⅣﬁ",
    "हिन्दी",
]
DEBRIS = ["", "", "", " ", "\u200b", "\ufeff", "\xa0", "\u202c\r\n", "\u3000"]


def typed_addresses():
    chance = random.Random(7)

    def word():
        return "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(1, 12)))

    for _ in range(1500):
        dot, before, after = chance.choice(".。．"), *chance.choices(DEBRIS, k=2)
        yield f"{before}{chance.choice(['Bo', word()])}@{word()}{dot}Example.org{after}"


async def test_an_address_has_one_hash(app):
    usable = list(filter(normalise_address, typed_addresses()))
    assert len(usable) > 800
    spellings = usable + list(map(normalise_address, usable))
    await app.execute("set search_path = tocsin")
    found = await app.tuples("select a, address_hash(a) from unnest($1::text[]) a", spellings)
    assert [typed for typed, hashed in found if hashed != hash_if_usable(typed)] == []


@pytest.mark.parametrize(
    "typed",
    ["bo@bücher.example.org", "BO@BÜCHER.example.org\u200b", "bo@xn--bcher-kva.example.org"],
)
async def test_restoring_an_address_finds_it_as_it_was_mailed(app, sandbox, daemons, typed):
    stored = "tocsin.short_hash('bo@xn--bcher-kva.example.org')"
    await app.execute(f"insert into tocsin.suppressions values ({stored}, 'bounce')")
    await app.execute(f"insert into tocsin.unsubscribes values ({stored}, 'general')")
    await app.call("set_user", "bo", {"email": typed})
    daemon = await daemons.start()
    mail = {"user": "bo", "title": "Hi", "email": True}
    await app.send("notify", mail)
    explained = await daemon.command("explain", "--user", "bo@Bücher.example.org", "--json")
    assert json.loads(explained.stdout)["user"]["suppressed"] == "bounce"

    await app.call("restore_address", typed)
    await app.send("notify", mail)
    await app.delivered()
    assert [each.json["to"][0].lower() for each in sandbox.resend.accepted] == [
        "bo@xn--bcher-kva.example.org"
    ]


async def test_a_database_in_another_encoding_still_takes_any_address(cluster):
    await administer(cluster, "create database old template template0 encoding latin1 locale 'C'")
    await migrate(cluster.url_for("old"))
    async with connect(cluster.url_for("old")) as app:
        await app.call("set_workspace", "acme", {"name": "Café", "app_url": "https://a.example"})
        for email in "bo@bücher.example.org", " Bo@example.org":
            await app.call("set_user", "bo", {"email": email, "phone": "+33\xa0612345678"})
        assert await app.value("select phone_key from tocsin.user_records") == "+33612345678"


async def test_an_id_is_read_alike(app):
    await app.execute("set search_path = tocsin")
    texts = ["42", "42.0", "4.2e1", "-0", "4.5", '"042"', '""', "true", "null", "[1]", "1e30"]
    texts += ['"1.0"', "0.05", "{}", "1e3", "-0.0", "-7", '" "', '["a"]', "[]", "false"]
    for text in *texts, json.dumps("é" * 256), json.dumps("é" * 256 + "a"), "1e512":
        payload = await app.value("select $1::text::jsonb::text", f'{{"id": {text}}}')
        ours = theirs = None
        with suppress(PlanError):
            ours = as_id(parse_payload(payload)["id"])
        with suppress(asyncpg.InvalidParameterValueError):
            theirs = await app.value("select required_id('it', $1::text::jsonb, 'id')", payload)
        assert ours == theirs, text

        # A message's ids are read by a quicker test first.
        for field in "message_id", "sender", "channel":
            message = {"message_id": "m", "sender": "s", "channel": "c", "text": ""}
            query = f"""select {field} from new_event(
                'dm_message', jsonb_set($1, '{{{field}}}', $2::text::jsonb), null, null)"""
            theirs = None
            with suppress(asyncpg.InvalidParameterValueError):
                theirs = await app.value(query, message, text)
            assert ours == theirs, (field, text)


@pytest.mark.parametrize("field", ["message_id", "sender", "channel", "text"])
async def test_a_message_that_lacks_a_field_is_refused(app, field):
    message = {"message_id": "m", "sender": "s", "channel": "c", "text": "Hi"}
    del message[field]
    for wrong in {}, {field: None}, {field: ["a"]}, {field: 0.5}:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=f'needs "{field}"'):
            await app.call("enqueue", "dm_message", message | wrong)
