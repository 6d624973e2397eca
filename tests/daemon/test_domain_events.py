"""`notify` and catalog kinds, and the email outbox, through the real daemon."""

import json
from pathlib import Path

from commands.sandbox import Error, Hang, LoseReply
from tests.rules.test_catalog_examples import PAYLOADS, STORED_GROUPS, USERS
from tests.support.traffic import crowd, notified, purged, quiet_now, skipped, subscribe

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
CATALOG = """
[groups]
managers = "select user_id from roles where club::text = $1 and role = 'manager';"
sleepers = "select 'x' from pg_sleep(30)"
writers = "select nextval('tocsin.claims')"
uncast = "select 1 where 42 = $1"
broken = "select user_id from no_such_table"

[kinds.banned]
category = "account"
dedup_key = "ban:{{ sanction }}"
[[kinds.banned.in_app]]
user = "user_id"
title = { en = "Suspended", fr = "Suspendu" }
[[kinds.banned.email]]
user = "user_id"
subject = "Suspended"
text = "Hello {{ recipient.name }}, see {{ note }}."

[kinds.news]
[[kinds.news.in_app]]
users = "stars"
title = "You are in the news"
[[kinds.news.in_app]]
group = "everyone"
except = "author"
title = "News"
[[kinds.news.email]]
users = "stars"
subject = "You are in the news"
text = "Yes"
[[kinds.news.email]]
group = "everyone"
subject = "News"
text = "Yes"

[kinds.reset]
critical = true
sensitive = true
expires_after = 3600
[[kinds.reset.email]]
user = "user_id"
subject = "Reset"
text = "Code {{ code }}"

[kinds.flash]
expires_after = 0.5
[[kinds.flash.email]]
address = "to"
subject = "Flash"
text = "Now"

[kinds.proposed]
targeted = "managers"
[[kinds.proposed.in_app]]
users = "to"
title = "Proposed"
[[kinds.proposed.email]]
users = "to"
subject = "Proposed"
text = "Yes"
"""
BAN = {"user_id": "ana", "sanction": 9, "note": "rule 4"}
EMAILS = "select status, attempts from tocsin.delivery_status where medium = 'email' order by id"


async def person(app, user_id, **fields):
    defaults = {"name": user_id.capitalize(), "email": f"{user_id}@example.org", "timezone": "UTC"}
    await app.call("set_user", user_id, defaults | fields)


async def test_a_catalog_event_arrives_in_app_by_push_and_by_email_once(app, sandbox, daemons):
    await person(app, "ana", locale="fr-CA")
    await subscribe(app, sandbox, "ana")
    await daemons.start(catalog=CATALOG)

    first = await app.send("banned", BAN | {"workspace": "league", "data": {"n": 1}})
    again = await app.send("banned", BAN | {"workspace": "league"})
    await app.delivered()

    assert await app.tuples("select type, category, title, workspace, data from tocsin.inbox") == [
        ("banned", "account", "Suspendu", "league", {"n": 1})
    ]
    assert [push.json["notification"]["title"] for push in sandbox.web_push.accepted] == [
        "Suspendu"
    ]
    [email] = sandbox.resend.accepted
    assert "Hello Ana, see rule 4." in email.text
    assert first["email"] == {"requested": 1, "queued": 1, "failed": 0}
    assert (again["in_app"]["duplicates"], again["email"]["queued"]) == (1, 0)
    assert await app.column("select dedup_key from tocsin.event_status") == ["ban:9"] * 2
    assert await app.tuples(
        "select outcome, provider_id is not null from tocsin.delivery_attempts"
    ) == [("sent", True)]


async def test_only_a_failed_email_is_queued_again_with_its_attempts_reset(app, sandbox, daemons):
    await person(app, "ana")
    sandbox.resend.rate = 1000
    sandbox.resend.inject(Error("application_error"))
    await daemons.start({"email": {"resend": {"rate": 1000}}}, catalog=CATALOG)
    await app.send("banned", BAN)
    await app.delivered()
    assert await app.tuples(EMAILS) == [("failed", 8)]
    assert await app.value("select count(*) from tocsin.delivery_attempts") == 8

    sandbox.resend.clear_faults()
    again = await app.send("banned", BAN | {"note": "rule 5"})
    await app.delivered()

    assert again["email"]["queued"] == 1
    assert await app.tuples(EMAILS) == [("sent", 1)]
    assert ["rule 5" in email.text for email in sandbox.resend.accepted] == [True]


async def test_each_reason_to_send_no_email_is_recorded(app, sandbox, daemons):
    for user in "ana", "off", "twin":
        await person(
            app, user, email=" Ana@Example.org" if user == "twin" else f"{user}@example.org"
        )
    await person(app, "blank", email="")
    await person(app, "typo", email="typo@")
    for user in "left", "bounced":
        await person(app, user)
    await app.call("set_preferences", "off", {"email": False})
    await app.execute(
        """insert into tocsin.unsubscribes select tocsin.short_hash('left@example.org'), 'general';
        insert into tocsin.suppressions select tocsin.short_hash('bounced@example.org'), 'bounce'"""
    )
    await daemons.start()
    payload = {"group": "everyone", "title": "Hi", "email": True}

    summary = await app.send("notify", payload)
    await app.delivered()

    assert await skipped(app, summary) == {
        "off": "email_off",
        "blank": "invalid_address",
        "typo": "invalid_address",
        "left": "unsubscribed",
        "bounced": "suppressed",
        "twin": "duplicate",
    }
    assert summary["in_app"]["inserted"] == 7
    assert summary["email"] == {"requested": 7, "queued": 1, "failed": 3}
    assert [email.address for email in sandbox.resend.accepted] == ["ana@example.org"]

    await app.call("restore_address", "Bounced@example.org")
    assert "bounced" not in await skipped(app, await app.send("notify", payload))


async def test_the_first_envelope_to_reach_a_user_wins(app, sandbox, daemons):
    for user in "ana", "bo", "cy", "off":
        await person(app, user)
    await app.call("set_preferences", "off", {"categories": {"general": False}})
    await daemons.start({"fanout": {"page_size": 2}}, catalog=CATALOG)

    summary = await app.send("news", {"stars": ["bo", "off"], "author": "cy"})
    await app.delivered()

    assert dict(await app.tuples("select user_id, title from tocsin.inbox")) == {
        "bo": "You are in the news",
        "ana": "News",
    }
    assert sorted((email.address[:2], email.subject) for email in sandbox.resend.accepted) == [
        ("an", "News"),
        ("bo", "You are in the news"),
        ("cy", "News"),
    ]
    assert (summary["in_app"]["recipients"], summary["email"]["requested"]) == (3, 4)
    assert await app.tuples(
        "select user_id, reason from tocsin.skips where reason <> 'no_device'"
    ) == [("off", "category_off")]


async def test_stored_and_computed_groups_are_paged(app, daemons):
    await crowd(app, 60)
    await app.execute(
        """select tocsin.add_to_group('staff', user_id) from tocsin.members;
        select tocsin.remove_from_group('staff', 'u00001');
        create table roles as
        select user_id, 7 as club, 'manager' as role from tocsin.members, generate_series(1, 2)
        where user_id > 'u00020'"""
    )
    await daemons.start({"fanout": {"page_size": 7}}, catalog=CATALOG)

    for group, count in ("staff", 59), ("managers:7", 40), ("managers:8", 0), ("everyone", 60):
        summary = await app.send("notify", {"group": group, "title": "Hi"})
        assert len(await notified(app, summary)) == summary["in_app"]["recipients"] == count


async def test_a_computed_group_is_read_only_and_has_a_time_limit(app, daemons):
    await daemons.start({"fanout": {"group_timeout": 0.3}}, catalog=CATALOG)

    for group, cause in (
        ("sleepers", "group_timeout"),
        ("writers", "read-only"),
        ("broken", "no_such"),
        ("uncast:42", "$1 is text"),
    ):
        summary = await app.send("notify", {"group": group, "title": "Hi"})
        assert summary["status"] == "failed"
        assert group.partition(":")[0] in summary["error"]
        assert cause in summary["error"]


async def test_a_broken_plan_sends_nothing_and_says_why(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)

    for kind, payload, cause in [
        ("proposed", {"to": ["ana"], "managers": ["bo"]}, "targeted"),
        ("banned", {"user_id": "ana", "sanction": 1}, "note"),
        ("banned", {"user_id": "ana", "note": ""}, "sanction"),
    ]:
        summary = await app.send(kind, payload)
        assert summary["status"] == "failed"
        assert cause in summary["error"]
    assert not await app.rows(
        "select id from tocsin.inbox union select id from tocsin.delivery_status"
    )


async def test_critical_mail_skips_preferences_and_its_secret_is_erased(app, sandbox, daemons):
    await person(app, "ana")
    nothing = {"email": False, "categories": {"general": False}}
    await app.call("set_preferences", "ana", nothing | quiet_now("hold"))
    await app.execute(
        "insert into tocsin.unsubscribes select tocsin.short_hash('ana@example.org'), 'general'"
    )
    hook = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "audit", {"url": hook.url, "secret": hook.secret})
    await daemons.start(catalog=CATALOG)

    await app.send("reset", {"user_id": "ana", "code": "XK-4471"})
    await app.send("reset", {"code": "XK-4471"})
    await app.delivered()
    await purged(app)

    [email] = sandbox.resend.accepted
    assert "XK-4471" in email.text
    assert not sandbox.webhooks.requests
    assert "XK-4471" not in await app.dump()


async def test_a_password_reset_passes_a_bulk_mailing(app, sandbox, daemons):
    await crowd(app, 400)
    await app.execute(
        """select tocsin.set_user(user_id, jsonb_build_object('email', user_id || '@example.org'))
        from tocsin.members"""
    )
    await person(app, "ana")
    hang = Hang()
    sandbox.resend.inject(lambda request: None if b"XK-1" in request.body else hang)
    await daemons.start(catalog=CATALOG)
    await app.send("notify", {"group": "everyone", "title": "Sale", "email": True})
    await hang.wait_for(1)

    await app.send("reset", {"user_id": "ana", "code": "XK-1"})

    [email] = await sandbox.resend.wait_for(1)
    assert email.subject == "Reset"


async def test_many_emails_go_in_batches_and_a_lost_reply_sends_once(app, sandbox, daemons):
    await crowd(app, 170)
    await app.execute(
        """select tocsin.set_user(user_id, jsonb_build_object('email', user_id || '@example.org'))
        from tocsin.members"""
    )

    def lose_if_full(request):
        """Losing the other call could break the connection before the full one has left."""
        return LoseReply() if len(json.loads(request.body)) == 100 else None

    lost = sandbox.resend.inject(lose_if_full, times=2)
    await daemons.start()

    await app.send("notify", {"group": "everyone", "title": "Hi", "email": True})
    await app.delivered()

    addresses = [email.address for email in sandbox.resend.accepted]
    assert len(addresses) == len(set(addresses)) == 170
    assert max(len(json.loads(request.body)) for request in sandbox.resend.requests) == 100
    assert lost.hits == 2


async def test_a_spent_quota_pauses_email_and_what_expires_meanwhile_is_cancelled(
    app, sandbox, daemons
):
    await person(app, "ana")
    sandbox.resend.inject(Error("daily_quota_exceeded"))
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("banned", BAN)
    await daemon.wait_for_log("provider paused", provider="resend")
    flash = await app.send("flash", {"to": "bo@example.org"})

    await app.until(
        "select status::text from tocsin.deliveries where event_id = $1",
        flash["id"],
        equals="cancelled",
    )
    assert "quota" in (await daemon.status())["providers"]["resend"]["reason"]
    sandbox.resend.clear_faults()
    await app.delivered()

    assert await app.tuples(EMAILS) == [("sent", 1), ("cancelled", 0)]


async def test_mail_goes_by_smtp_and_a_dead_mailbox_is_suppressed(app, sandbox, daemons):
    await person(app, "ana")
    await person(app, "bo")
    sandbox.smtp.inject(Error("no_such_user"), address="bo@example.org", stage="RCPT")
    smtp = sandbox.configuration(email="smtp")["email"]["smtp"]
    await daemons.start({"email": {"resend": None, "smtp": smtp}})
    payload = {"users": ["ana", "bo"], "title": "Hi", "email": True}

    await app.send("notify", payload)
    await app.delivered()

    assert [email.address for email in sandbox.smtp.accepted] == ["ana@example.org"]
    assert await skipped(app, await app.send("notify", payload)) == {"bo": "suppressed"}


async def test_every_kind_of_the_example_catalog_can_be_sent(app, sandbox, daemons):
    for user in USERS:
        await person(app, user, locale="fr" if int(user) % 2 else "en")
        for group in STORED_GROUPS:
            await app.call("add_to_group", group, user)
    sandbox.resend.rate = 1000
    await daemons.start(
        {"email": {"resend": {"rate": 1000}}}, catalog=(EXAMPLES / "catalog.toml").read_text()
    )

    ids = {kind: await app.call("enqueue", kind, payload) for kind, payload in PAYLOADS.items()}
    await app.delivered()

    assert len(ids) == 53
    for kind, event_id in ids.items():
        summary = await app.call("summary", event_id)
        assert summary["status"] == "done", (kind, summary)
        assert summary["in_app"]["inserted"] + summary["email"]["queued"] > 0, kind
    assert await app.column("select distinct status from tocsin.delivery_status") == ["sent"]
