"""Messages as people write them, and the costliest that they can write, through the real daemon."""

import pytest

from storage.fanout import facts
from storage.fanout.facts import HandleRequest
from tests.support.traffic import crowd, message, notified, quiet_now, skipped, subscribe

MARKDOWN = {"fanout": {"markup": "markdown", "everyone_words": ["channel", "@All"]}}
DONE = "**Done**: see [the plan](https://a.example/p)"
CATALOG = """
[[kinds.compared.in_app]]
user = "user"
title = "{{ mine | select('in', theirs) | list | length }} in common"
"""


async def mentioned(app, text, message_id):
    summary = await app.send("channel_message", message(text, message_id))
    return {user for user, type_ in (await notified(app, summary)).items() if type_ == "mention"}


async def test_a_mention_is_the_longest_handle_that_a_member_has(app, daemons):
    handles = {"lee": "lee", "ops": "Lee+Ops", "minsu": "민수", "zoe": "zoe\u0308", "o": "o'neil"}
    await app.channel("general", ["ana", *handles], workspace="acme")
    for user, handle in handles.items():
        await app.call("set_user", user, {"handle": handle}, "acme")
    await app.call("set_user", "outsider", {"handle": "lee+x"})
    await app.call("set_user", "stranger", {"handle": "stranger"})
    await daemons.start()

    assert await mentioned(app, "@lee+ops, @민수님 확인 부탁해요", "a") == {"ops", "minsu"}
    assert await mentioned(app, "@lee+x @zoë...hi @O’Neil @all", "b") == {"lee", "zoe", "o"}
    assert await mentioned(app, "".join(f"@x{n} " for n in range(6000)) + "@lee", "c") == {"lee"}
    summary = await app.send("channel_message", message("@stranger", "d"))
    assert (await skipped(app, summary))["stranger"] == "not_member"


@pytest.mark.parametrize("workspace", [None, "acme"])
async def test_handles_are_found_without_reading_others(app, database, workspace):
    await app.channel("general", ["mira"])
    await crowd(app, 2000)
    await app.execute("""insert into tocsin.profiles (user_id, workspace, handle)
        select 'p' || n, 'acme', 'p' || n from generate_series(1, 2000) n
        union all select 'mira', 'w' || n, 'mira' from generate_series(1, 2000) n""")
    rows_read = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
        where relnamespace = 'tocsin'::regnamespace"""

    async def look_up(connection):
        before = await connection.fetchval(rows_read)
        request = HandleRequest("general", workspace, ["mira", "mira please"])
        [found] = await facts.users_by_handle(connection, [request])
        return found, await connection.fetchval(rows_read) - before

    found, rows = await database.transact(look_up)
    assert found == {"mira": [("mira", True)]}
    assert rows < 10


async def test_markdown_is_pushed_as_words_and_its_quotes_mention_nobody(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"])
    await subscribe(app, sandbox, "bo")
    await daemons.start(MARKDOWN)

    await app.send("channel_message", message(DONE))

    [push] = await sandbox.web_push.wait_for(1)
    assert push.json["notification"]["body"] == "Done: see the plan"
    assert await app.value("select body from tocsin.inbox") == DONE
    assert await mentioned(app, "> @channel the office is closed", "a") == set()
    assert await mentioned(app, "@everyone", "b") == set()
    assert await mentioned(app, "@all standup", "c") == {"bo"}


async def test_summaries_and_digests_show_the_words_of_the_latest_edit(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"], is_dm=True)
    await app.call("set_user", "bo", {"timezone": "UTC", "email": "bo@example.org"})
    await app.call("set_preferences", "bo", quiet_now("hold"))
    await subscribe(app, sandbox, "bo")
    await daemons.start(MARKDOWN | {"email": {"unread_after": 0.1}})
    for message_id, edited in ("a", DONE), ("b", "no marks"):
        await app.send("dm_message", message("*draft*", message_id))
        await app.send("message_edited", {"message_id": message_id, "text": edited})

    await app.call("set_preferences", "bo", {"quiet_hours": None})

    [push], [email] = await sandbox.web_push.wait_for(1), await sandbox.resend.wait_for(1)
    assert push.json["notification"]["body"] == "Ana: no marks\nAna: Done: see the plan"
    assert "Ana\nDone: see the plan\n\nAna\nno marks" in email.text


async def test_a_slow_template_fails_alone_while_later_events_pass_it(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start(catalog=CATALOG)
    payload = {"user": "bo", "mine": list(range(40_000)), "theirs": [-1] * 40_000}

    slow = await app.call("enqueue", "compared", payload)
    await app.until("select status = 'processing' from tocsin.events where id = $1", slow)
    quick = await app.send("notify", {"user": "bo", "title": "Hello"})
    await app.finished(slow)

    assert await app.tuples("select id, error from tocsin.event_status order by finished_at") == [
        (quick["id"], None),
        (slow, "kinds.compared.in_app[1].title takes more than 1 s to render"),
    ]


async def test_a_push_takes_the_lightest_of_very_many_data_fields(app, sandbox, daemons):
    await subscribe(app, sandbox, "bo")
    await daemons.start()
    data = {f"key{number:05}": "value" for number in range(20_000)} | {"z": 1}

    await app.send("notify", {"user": "bo", "title": "Hello", "data": data})

    [push] = await sandbox.web_push.wait_for(1)
    assert push.json["notification"]["data"].items() >= {"z": 1, "key00000": "value"}.items()
