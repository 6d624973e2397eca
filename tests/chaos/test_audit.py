"""The audit can fail: each kind of harm, done after a clean run, is found and named."""

from attrs import evolve

from tests.chaos.audit import audit
from tests.chaos.stage import CALM_SETTINGS, settle_and_audit
from tests.chaos.tenant import CATALOG
from tests.chaos.traffic import Traffic

A_ROW = """(
    select id from tocsin.inbox where user_id = 'a-r1' and type = 'notify' order by id limit 1
)"""
HARM_TO_ROWS = {
    "lost inbox row": f"delete from tocsin.notifications where id = {A_ROW}",
    "stray inbox row": f"update tocsin.notifications set user_id = 'b-r1' where id = {A_ROW}",
    "inbox row twice": """
        update tocsin.contents set url = '/same/' where type = 'notify' and url like '/a/%'""",
    "stale text": "update tocsin.contents set body = 'before' where type = 'mention'",
    "row before its time": "update tocsin.events set run_at = now() where run_at is not null",
    "row hidden but not erased": "select tocsin.delete_user('a-r1')",
    "delivery of a deleted user": "delete from tocsin.users where id = 'a-r1'",
    "failed event": "update tocsin.events set status = 'failed' where kind = 'club.news'",
    "failed delivery": "update tocsin.deliveries set status = 'failed' where medium = 'ios'",
}


def harm_to_arrivals(sandbox):
    pushes, emails, calls = sandbox.apns, sandbox.resend, sandbox.webhooks
    push, call = next(p for p in pushes.accepted if "-r" in p.json["user_id"]), calls.accepted[0]
    letters = [each for each in emails.accepted if each.subject.startswith("/")]
    digests = [each for each in emails.accepted if each not in letters]
    stray = evolve(push, json=push.json | {"url": "/nowhere/", "id": 0})
    return [
        ("lost push", pushes, []),
        ("stray push", pushes, [*pushes.accepted, stray]),
        ("push repeated with no outcome in doubt", pushes, [*pushes.accepted, push]),
        ("more repeats than were in flight", pushes, [*pushes.accepted, push]),
        ("lost email", emails, digests),
        ("lost digest", emails, letters),
        ("email twice", emails, [*emails.accepted, letters[0]]),
        ("email twice", emails, [*emails.accepted, *digests, *digests]),
        ("stray email", emails, [*emails.accepted, evolve(letters[0], address="x@example.net")]),
        ("lost call", calls, []),
        ("stray call", calls, [*calls.accepted, evolve(call, address="https://127.0.0.1/")]),
        ("call repeated under another id", calls, [*calls.accepted, evolve(call, id="msg_x")]),
    ]


async def test_the_audit_names_each_harm(app, sandbox, daemons):
    await daemons.start(CALM_SETTINGS, catalog=CATALOG)
    async with Traffic(app.url, sandbox, seed=2).flowing() as traffic:
        pass
    assert (await settle_and_audit(app, traffic, sandbox)).problems == []

    async def found():
        report = await audit(app, traffic.model, sandbox)
        return {problem.partition(":")[0] for problem in report.problems}

    for problem, statement in HARM_TO_ROWS.items():
        await app.execute(f"begin; {statement}")
        assert problem in await found()
        await app.execute("rollback")

    for problem, stand_in, arrivals in harm_to_arrivals(sandbox):
        real, stand_in.accepted = stand_in.accepted, arrivals
        assert problem in await found()
        stand_in.accepted = real

    traffic.model.people["a-r1"].is_deleted = True
    assert await found() == {"withdrawn row"}
