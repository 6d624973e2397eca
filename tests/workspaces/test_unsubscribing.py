"""Whose mail an unsubscribe stops, and what its page says."""

import html
import re

from actors.rules.parsing.addresses import address_hash
from actors.rules.tokens.unsubscribe import sign_token
from storage.spellings import short_hash
from tests.support.api import Client, as_user, serving
from tests.support.batches import HTTP, person, ripen
from tests.support.database import administer

CATALOG = """
[categories.news]
label = { en = "Product news", de = "Neuigkeiten" }

[categories.security]
locked = true

[wording.de]
unsubscribe_ask = "Abmelden?"

[[kinds.later.email]]
user = "user"
delay = 600
subject = "{{ workspace }}"
text = "Hello"
"""
ANA = address_hash("ana@example.org")
WORKSPACES = ["acme", "globex", "branded", "plain", None]


def words(page):
    assert page.headers["content-type"].startswith("text/html")
    body = page.text.partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<.*?>", " ", body)).split())


async def link(app, category, *workspace):
    key = await app.value("select signing_key from tocsin.installation")
    return f"/unsubscribe/{sign_token(key, ANA, category, *workspace)}"


async def test_leaving_a_workspace_covers_it_alone(app, sandbox, daemons):
    await person(app, "ana")
    for name in "acme", "globex":
        sender = f"{name.title()} Team <{name}@example.org>"
        await app.call("set_workspace", name, {"name": name.title(), "email_from": sender})
    await app.call("set_workspace", "branded", {"name": "<Branded>", "color": "#ff0"})
    settings = HTTP | {"email": {"from": "Suite <hello@example.org>"}}
    daemon = await daemons.start(settings, catalog=CATALOG)

    async def reached():
        """Mails Ana from each workspace, and returns the links of what arrives."""
        before = len(sandbox.resend.accepted)
        for each in WORKSPACES:
            news = {"user": "ana", "title": str(each), "category": "news", "email": True}
            await app.call("enqueue", "notify", news | {"workspace": each})
        await app.delivered()
        mails = sandbox.resend.accepted[before:]
        return {each.subject: re.search(r"/unsubscribe/\S+", each.text)[0] for each in mails}

    async def cell(workspace, **patch):
        reply = await client.patch(
            "/v1/me/preferences",
            json=patch,
            params={"workspace": workspace},
            headers=as_user("ana"),
        )
        return reply.json()["media"]["news"]["email"]

    async with Client(daemon.url) as client:
        links = await reached()
        page = words(await client.post(links["acme"]))
        assert page.startswith("Acme You are unsubscribed")
        assert "“Product news” emails from Acme Team." in page
        assert (await reached()).keys() == {"globex", "branded", "plain", "None"}
        assert "every workspace" not in page
        assert (await client.post(links["acme"] + "?everywhere=true")).status_code == 422
        assert [await cell(each) for each in WORKSPACES] == [False, True, True, True, True]
        explained = await daemon.command("explain", "--user", "ana")
        assert "news in the workspace acme" in explained.stdout

        page = words(await client.post(links["plain"]))
        assert "emails from this workspace." in page
        explained = await daemon.command("explain", "--user", "ana")
        assert "news in the workspace plain" in explained.stdout
        page = words(await client.post(links["branded"]))
        assert page.startswith("<Branded> You are unsubscribed")
        assert "emails from <Branded>." in page
        assert page.endswith("Stop them in every workspace")
        assert (await reached()).keys() == {"globex", "None"}

        everywhere = {"everywhere": "true"}
        page = words(await client.post(links["branded"], params=everywhere))
        assert "emails from Suite in any workspace." in page
        assert words(await client.get(links["branded"])) == page
        assert await reached() == {}
        await client.post(links["branded"], params=everywhere | {"undo": "true"})
        assert (await reached()).keys() == {"globex", "branded", "None"}
        await client.post(links["branded"], params=everywhere)

        await client.post(links["globex"], params={"undo": "true"})
        assert await cell("branded", media={"news": {"email": True}}) is True
        assert (await reached()).keys() == {"globex", "branded"}
        assert "Unsubscribe?" in words(await client.get(links["None"]))
        await client.post(links["None"])
        assert await reached() == {}

        await app.call("restore_address", "ana@example.org")
        assert len(await reached()) == 5

        for each in "acme", "globex":
            await app.send("later", {"user": "ana", "workspace": each})
        await client.post(await link(app, "general", short_hash("acme"), True))
        before = len(sandbox.resend.accepted)
        await ripen(app)
        assert [each.subject for each in sandbox.resend.accepted[before:]] == ["globex"]

        german = await client.get(links["acme"], headers={"Accept-Language": "de-AT, en;q=0.5"})
        assert ("Abmelden?" in words(german), "“Neuigkeiten”" in words(german)) == (True, True)
        required = await client.post(await link(app, "security"))
        assert "You cannot unsubscribe" in words(required)


async def test_an_unsubscribe_follows_a_user_to_a_new_address(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async def reached(email):
        await app.call("set_user", "ana", {"email": email})
        before = len(sandbox.resend.accepted)
        for each in "acme", "globex", None:
            for category in "news", "tips":
                news = {"user": "ana", "title": f"{category} {each}", "category": category}
                await app.call("enqueue", "notify", news | {"workspace": each, "email": True})
        await app.delivered()
        mails = sandbox.resend.accepted[before:]
        return {each.subject: re.search(r"/unsubscribe/\S+", each.text)[0] for each in mails}

    async with Client(daemon.url) as client:
        first = await reached("ana@example.org")
        await client.post(first["news acme"])
        await client.post(first["tips None"])
        await client.post(first["tips globex"], params={"undo": "true"})
        wanted = {"news globex", "news None", "tips globex"}
        assert (await reached("ana@example.net")).keys() == wanted
        assert await reached(None) == {}
        assert (await reached("ana@example.com")).keys() == wanted

        # The mail that went to the first address still has links.
        await client.post(first["news globex"])
        await client.post(first["news acme"], params={"undo": "true"})
        assert (await reached("ana@example.com")).keys() == {
            "news acme",
            "news None",
            "tips globex",
        }

    await app.call("set_user", "ana", {"email": None})
    await app.call("delete_user", "ana")
    assert len(await reached("another@example.org")) == 6


async def test_a_digest_has_its_workspaces_sender_and_link(app, sandbox, daemons):
    await person(app, "ana", media={"news": {"email": "daily"}})
    await app.call("set_workspace", "acme", {"email_from": "acme@example.org"})
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async def digests():
        before = len(sandbox.resend.accepted)
        for each in "acme", "globex":
            news = {"user": "ana", "title": each, "category": "news", "workspace": each}
            await app.send("notify", news)
        await ripen(app)
        return {each.json["from"]: each.text for each in sandbox.resend.accepted[before:]}

    usual = "Tocsin <notifications@example.org>"
    texts = await digests()
    assert texts.keys() == {"acme@example.org", usual}
    async with Client(daemon.url) as client:
        await client.post(re.search(r"/unsubscribe/\S+", texts["acme@example.org"])[0])
    assert (await digests()).keys() == {usual}


async def test_undo_promises_no_mail_to_an_address_that_bounced(app, api):
    path = await link(app, "messages")
    await app.execute("insert into tocsin.suppressions values ($1, 'bounce')", ANA)
    assert "“Messages” emails" in words(await api.post(path))

    page = words(await api.post(path, params={"undo": "true"}))

    assert page.startswith("Email to this address is stopped")
    assert await app.value("select count(*) from tocsin.unsubscribes") == 0
    assert await app.value("select count(*) from tocsin.suppressions") == 1


async def test_a_person_always_gets_a_page(app, api):
    path = await link(app, "news")
    for ending in "/", "//", ".", ").", "%20", "%3E", "/?utm_source=mail", "/more":
        page = await api.get(path + ending)
        assert (page.status_code, words(page)[:12]) == (200, "Unsubscribe?"), ending
    assert (await api.post(f"{path}/")).status_code == 200
    assert await app.column("select category from tocsin.unsubscribes") == ["news"]

    for status, page in [
        (404, await api.get("/unsubscribe")),
        (404, await api.get("/unsubscribe/")),
        (404, await api.get("/unsubscribe/" + "A" * 3000)),
        (405, await api.delete(path)),
        (413, await api.post(path, content=b"x" * 300_000)),
        (422, await api.post(path, params={"undo": "perhaps"})),
    ]:
        assert (page.status_code, words(page)[:23]) == (status, "This link does not work")
    assert (await api.get("/unsubscribed")).json()["status"] == 404


async def test_while_the_database_is_down_the_page_offers_to_try_again(app, cluster, database_url):
    path, name = await link(app, "news"), await app.value("select current_database()")
    async with serving(database_url) as api:
        await administer(cluster, f"alter database {name} allow_connections false")
        await app.execute(
            """select pg_terminate_backend(pid) from pg_stat_activity
            where datname = current_database() and pid <> pg_backend_pid()"""
        )
        for page in await api.get(path), await api.post(path):
            assert (page.status_code, page.headers["retry-after"]) == (503, "2")
            assert words(page).endswith("Try again")

        await administer(cluster, f"alter database {name} allow_connections true")
        [action] = re.findall('<form method="post" action="(.*?)"', page.text)
        assert "You are unsubscribed" in words(await api.post(page.url.join(action)))
