"""Moves waiting batches through time, and reads what came of them."""

from tests.support.api import API_KEY, TOKEN_SECRET

HTTP = {
    "http": {
        "listen": "127.0.0.1:0",
        "public_url": "https://tocsin.example.org",
        "api_key": API_KEY,
        "user_token_secret": TOKEN_SECRET,
    }
}
WAITING = "select count(*) from tocsin.batches where due_at is not null"
# Not `now()`, since a review that starts later than this query can still commit before it reads.
SETTLED = """select not exists (select from tocsin.batches where due_at <= clock_timestamp())
    and not exists (select from tocsin.hold_reviews)"""


async def ripen(app, where="true", by="32 days"):
    """Makes the batches that wait older, and waits until the daemon has dealt with them."""
    await app.until("select not exists (select from tocsin.hold_reviews)")
    await app.execute(
        f"""update tocsin.batches
        set ready_at = ready_at - interval '{by}', due_at = due_at - interval '{by}'
        where due_at is not null and ({where})"""
    )
    await settled(app)


async def settled(app):
    await app.until(SETTLED)
    await app.delivered()


async def person(app, user_id, sandbox=None, **preferences):
    """A user with an address and, given the sandbox, a browser."""
    fields = {"name": user_id.capitalize(), "email": f"{user_id}@example.org", "timezone": "UTC"}
    await app.call("set_user", user_id, fields)
    await app.call("set_preferences", user_id, preferences)
    if sandbox:
        await app.call("register_device", user_id, sandbox.web_push.subscribe().to_json())


async def digest_reader(app, user_id):
    """Their daily digest is half a day away, so that it cannot leave by itself during a test."""
    at = await app.value("select to_char(now() at time zone 'UTC' + '12 hours', 'HH24:MI')")
    await person(app, user_id, media={"general": {"email": "daily"}}, digest={"at": at})


async def rows(app, user_id):
    """Their inbox, newest first: each row's title, its count, and whether it is unread."""
    return await app.tuples(
        """select title, count, read_at is null from tocsin.inbox
        where user_id = $1 order by id desc""",
        user_id,
    )


async def reasons(app, user_id):
    query = """select reason from tocsin.skips
        where user_id = $1 and reason <> 'no_device' order by event_id, reason"""
    return await app.column(query, user_id)


def pushes(sandbox):
    return [each.json["notification"] for each in sandbox.web_push.accepted]


def subjects(sandbox):
    return [each.subject for each in sandbox.resend.accepted]
