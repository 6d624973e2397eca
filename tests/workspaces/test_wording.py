"""A workspace's own locale, zone and wording."""

import json

import asyncpg
import pytest

from actors.media import envelope_forms
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.forms import IN_APP
from actors.rules.wordings.overlay import PARTS
from tests.support.api import serving
from tests.support.batches import person, ripen, rows, settled, subjects
from tests.support.catalog import parse_catalog
from tests.support.traffic import message, quiet_now

CATALOG = """
[kinds.reminder]
editable = ["attendee", "start", "note"]
sample = { user = "ana", attendee = "Ada", start = "2030-01-31T12:00:00Z", secret = "hush" }
in_app = [{ user = "user", title = "Reminder", body = "As usual" }]
email = [{ user = "user", subject = "Reminder", text = "As usual", html = "<p>As usual</p>" }]

[kinds.liked]
editable = ["who"]
in_app = [{ user = "user", batch = {}, title = "{{ batch.count }} likes" }]
email = [{ user = "user", batch = {}, subject = "{{ batch.count }} likes", text = "As usual" }]

[kinds.fixed]
post = { title = "{{ start | date('long') }} {{ start | time }}" }

[[kinds.fixed.in_app]]
users = "users"
title = { en = "At {{ start | time }}", fr = "À {{ start | time }}" }

[[kinds.fixed.email]]
address = "guests"
subject = { en = "At {{ start | time }}", fr = "À {{ start | time }}" }
text = "As usual"

[[kinds.held.email]]
address = "guests"
batch = {}
subject = { en = "At {{ start | time }}", fr = "À {{ start | time }}" }
text = "As usual"
"""
START = "2030-01-31T12:00:00Z"
REMINDER = {"workspace": "acme", "user": "ana", "attendee": "Ada", "start": START, "secret": "hush"}
ROUTE = "/v1/workspaces/acme/wording/reminder"


async def stored(app):
    return await app.value("select wording from tocsin.wordings")


async def test_a_workspace_is_heard_in_its_own_words_or_else_the_catalogs(app, sandbox, daemons):
    await person(app, "ana")
    await app.call("set_user", "ana", {"attributes": {"tier": "gold"}})
    await app.call("set_workspace", "acme", {"name": "Acme"})
    email = {
        "subject": "See you {{ start | date }}, {{ attendee }}",
        "markdown": "**{{ brand.name }}** {{ recipient.attributes.tier }} {{ note }}",
    }
    await app.call("set_wording", "acme", "reminder", {"email": email, "in_app": {"title": "Soon"}})
    await app.call("set_wording", "acme", "fixed", {"in_app": {"title": "Not editable"}})
    await app.call("set_wording", "spy", "reminder", {"email": {"text": "{{ secret }}"}})
    daemon = await daemons.start(catalog=CATALOG)

    summaries = []
    for extra in (
        {"note": "<b>*x*</b>", "brand": "hush"},
        {},
        {"workspace": "spy"},
        {"workspace": "b"},
    ):
        summaries.append(await app.send("reminder", REMINDER | extra))
        await app.delivered()
    await app.send("fixed", REMINDER | {"users": ["ana"], "guests": []})

    own, *usual = sandbox.resend.accepted
    assert own.subject == "See you Jan 31, 2030, Ada"
    assert "Acme</strong> gold &lt;b&gt;*x*&lt;/b&gt;" in own.html
    assert "As usual" not in own.html + own.text
    assert [(each.subject, "<p>As usual</p>" in each.html) for each in usual] == [
        ("Reminder", True)
    ] * 3
    titles = [title.split()[0] for title, _, _ in reversed(await rows(app, "ana"))]
    assert titles == ["Soon", "Soon", "Reminder", "Reminder", "At"]

    events = json.loads((await daemon.command("explain", "--json")).stdout)["events"]
    errors = {each["id"]: each["wording_error"] for each in events}
    fine, lacking, prying, other = (errors[each["id"]] for each in summaries)
    assert (fine, other) == (None, None)
    assert lacking.startswith("email.markdown needs 'note'")
    assert prying.startswith("email.text: 'secret' is not a field that can be used here")
    for command in (
        ("explain", summaries[1]["id"]),
        ("send", "reminder", json.dumps(REMINDER), "--dry-run"),
    ):
        said = (await daemon.command(*command)).stdout
        assert "wording failed, so the catalog's text is used (email.markdown" in said
    said = " ".join((await daemon.command("doctor", check=False)).stdout.split())
    assert "'spy' has a wording of 'reminder' that is not used: email.text" in said


async def test_batches_digests_and_rows_that_are_worded_again_have_it(app, sandbox, daemons):
    await person(app, "ana")
    await person(app, "bo", media={"general": {"email": "daily"}})
    await daemons.start(catalog=CATALOG)
    like = {"workspace": "acme", "user": "ana", "secret": "hush"}
    await app.send("liked", like | {"who": "Cy"})  # Before there is a wording.
    names = "{{ batch.events | map(attribute='who') | listing }}"
    spying = "{{ batch.events | first | string if batch.events[0].secret is defined else '' }}"
    wording = {"in_app": {"title": names + spying}, "email": {"subject": f"From {names}"}}
    await app.call("set_wording", "acme", "liked", wording)
    await app.call("set_wording", "acme", "reminder", {"in_app": {"title": "Soon, {{ attendee }}"}})
    for who in "Di", "Ed":
        await app.send("liked", like | {"who": who}, dedup_key=who)
    assert await rows(app, "ana") == [("Cy, Di and Ed", 3, True)]

    await app.call("retract", "Di")
    await app.until("select title from tocsin.inbox", equals="Cy and Ed")
    await ripen(app)
    assert subjects(sandbox) == ["From Cy and Ed"]

    await app.send("reminder", REMINDER | {"user": "bo"})
    late = await app.send("liked", like | {"who": "Flo"})
    await app.call("set_wording", "acme", "liked", {"email": {"subject": "{{ who | date }}"}})
    await ripen(app)
    sent = {each.address: each for each in sandbox.resend.accepted[1:]}
    assert "Soon, Ada" in sent["bo@example.org"].text
    assert sent["ana@example.org"].subject == "1 likes"
    error = await app.value("select wording_error from tocsin.events where id = $1", late["id"])
    assert error.startswith("email.subject fails at `who | date`")


async def test_its_locale_and_zone_are_for_posts_and_people_who_have_none(app, sandbox, daemons):
    await app.call("set_workspace", "acme", {"locale": "fr_FR", "timezone": "Asia/Tokyo"})
    await app.channel("general", ["ana", "bo"], workspace="acme")
    await app.call("set_user", "ana", {"locale": ""})
    await app.call("set_user", "bo", {"locale": "en-GB", "timezone": "Europe/Paris"})
    room = {"url": sandbox.slack.room().url, "format": "slack"}
    await app.call("set_webhook", "all", room)
    await daemons.start(catalog=CATALOG)
    guests = ["cy@example.org", {"email": "di@example.org", "locale": "en-GB", "timezone": "UTC"}]
    event = {"workspace": "acme", "users": ["ana", "bo"], "guests": guests, "start": START}
    await app.send("fixed", event)
    await app.send("held", event)
    await ripen(app)

    assert [(await rows(app, user))[0][0] for user in ("ana", "bo")] == ["À 21:00", "At 13:00"]
    assert sorted(subjects(sandbox)) == ["At 12:00", "At 12:00", "À 21:00", "À 21:00"]
    [post] = sandbox.slack.accepted
    assert "31 janvier 2030 21:00" in json.dumps(post.json, ensure_ascii=False)

    await app.call("set_webhook", "all", {"channel": "general"})
    await app.send("channel_message", message(sender="bo"))
    await app.delivered()
    assert "dans" in json.dumps(sandbox.slack.accepted[1].json)

    # Quiet hours are on its clock too, and what they hold is looked at again if that changes.
    await app.call("set_workspace", "acme", {"timezone": "UTC"})
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    await app.call("set_preferences", "ana", quiet_now("hold"))
    await settled(app)
    await app.send("reminder", REMINDER)
    await app.until(
        """select next_attempt_at > now() + interval '1 hour' from tocsin.delivery_status
        where user_id = 'ana'"""
    )
    await app.call("set_workspace", "acme", {"timezone": "+12:00"})
    await app.delivered()
    assert subjects(sandbox)[-1] == "Reminder"


async def test_a_locale_or_zone_that_is_none_is_refused(app):
    for zone in "america/new york", "W. Europe Standard Time", "UTC+5:30", "UTC", "":
        await app.call("set_workspace", "acme", {"timezone": zone, "locale": "pt_BR.UTF-8"})
    assert await app.tuples("select locale, timezone from tocsin.workspaces") == [
        ("pt_BR.UTF-8", None)
    ]
    for fields in {"locale": "French"}, {"timezone": "Paris"}, {"timezone": "Europe/Pariss"}:
        with pytest.raises(asyncpg.InvalidParameterValueError, match="such as"):
            await app.call("set_workspace", "acme", fields)


async def test_a_call_changes_only_what_it_gives(app):
    async def after(patch):
        await app.call("set_wording", "acme", "k", patch)
        return await stored(app)

    await after({"email": {"subject": "S", "text": "T"}, "sms": {"text": {"fr": "F", "de": " "}}})
    assert await after({"email": {"markdown": "M"}}) == {
        "email": {"subject": "S", "markdown": "M"},
        "sms": {"text": {"fr": "F"}},
    }
    assert await after({"email": {"subject": None, "markdown": ""}}) == {
        "sms": {"text": {"fr": "F"}}
    }
    assert await after({"sms": None}) is None
    await after({"email[2]": {"subject": "S"}})
    assert await after(None) is None

    for form in IN_APP, *envelope_forms():
        for key in (
            form.parts.keys() & PARTS.keys() if form.name in ("in_app", "email", "sms") else ()
        ):
            assert key in (await after({form.name: {key: "x"}}))[form.name]
            assert PARTS[key] is form.parts[key]
    for patch, error in [
        ({"email": {"html": "<p>"}}, "email.html: cannot be reworded"),
        ({"in_app": {"url": "/"}}, "in_app.url: cannot be reworded"),
        ({"emial": {}}, "is not in_app, email or sms"),
        ({"email": "Hello"}, "email: must be an object"),
        ({"email": {"text": "T", "markdown": "M"}}, "give only one"),
        ({"sms": {"text": {"French": "F"}}}, "sms.text.French.* must be a locale"),
        ({"sms": {"text": {"fr": 7}}}, "sms.text.fr: must be text"),
        ({"sms": {"text": "x" * 10_001}}, "longer than 10,000"),
        ({"sms": {"text": {f"e{c}": "x" * 10_000 for c in "abcdefg"}}}, "the limit is 64 KiB"),
        ([], "must be a JSON object"),
    ]:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=error):
            await after(patch)
    await app.call("delete_workspace", "acme")
    assert await stored(app) is None


async def test_the_route_refuses_mistakes_and_previews(app, database_url):
    await app.call("set_workspace", "acme", {"locale": "de", "timezone": "Asia/Tokyo"})
    subject = {"de": "Um {{ start | time }}", "fr": "Salut {{ attendee }}"}
    async with serving(database_url, catalog=CurrentCatalog(parse_catalog(CATALOG, "en"))) as api:
        assert (await api.put(ROUTE, json={"email": {"subject": subject}})).status_code == 204
        draft = {"email": {"markdown": "**{{ recipient.name }}**"}}
        preview = await api.put(ROUTE, json=draft, params={"preview": "true"})
        row, german, french = preview.json()["messages"]
        assert (row["envelope"], row["title"], row["html"]) == ("in_app[1]", "Reminder", None)
        assert (german["title"], french["title"]) == ("Um 21:00", "Salut Ada")
        assert "Ada Byron</strong>" in french["html"]

        for kind, patch, error in [
            ("reminder", {"email": {"text": "Hi\n{{ atendee }}"}}, "email.text: line 2: 'atendee'"),
            (
                "reminder",
                {"in_app": {"title": {"fr": "{{ note"}}},
                "in_app.title.fr: unexpected end",
            ),
            ("reminder", {"in_app": {"title": "{{ attendee | date }}"}}, "in_app.title fails at"),
            ("reminder", {"sms": {"text": "Hi"}}, "sms: the kind has no such envelope"),
            ("reminder", {"email": {"html": "Hi"}}, "email.html: cannot be reworded"),
            ("fixed", {"in_app": {"title": "Hi"}}, "'fixed' cannot be reworded"),
            ("remindr", {"in_app": {"title": "Hi"}}, "unknown kind 'remindr'; did you mean"),
            ("liked?preview=true", {}, "'liked' cannot be previewed"),
        ]:
            refused = await api.put(f"/v1/workspaces/acme/wording/{kind}", json=patch)
            assert (refused.status_code, refused.json()["detail"][: len(error)]) == (422, error)
        assert await stored(app) == {"email": {"subject": subject}}

        assert (await api.put(ROUTE, content="null")).status_code == 204
        assert await stored(app) is None
