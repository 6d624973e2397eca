"""The audit can fail: each kind of harm, done after a clean run, is found and named."""

import json

from attrs import evolve

from commands.sandbox.email.service import with_facts
from tests.chaos.audit import audit
from tests.chaos.audit_batches import links_in
from tests.chaos.audit_emails import REFERENCE
from tests.chaos.catalog import CATALOG
from tests.chaos.model import APP_URL
from tests.chaos.stage import CALM_SETTINGS, settle_and_audit
from tests.chaos.traffic import Traffic

A_ROW = """(
    select id from tocsin.inbox where user_id = 'a-r1' and type = 'notify' order by id limit 1
)"""
A_BATCH = "(select min(id) from tocsin.inbox where user_id like '%.patient')"
HARM_TO_ROWS = {
    "lost inbox row": f"delete from tocsin.notifications where id = {A_ROW}",
    "stray inbox row": f"update tocsin.notifications set user_id = 'b-r1' where id = {A_ROW}",
    "inbox row twice": """
        update tocsin.contents set url = '/same/' where type = 'notify' and url like '/a/%'""",
    "stale text": "update tocsin.contents set body = 'before' where type = 'mention'",
    "row before its time": "update tocsin.events set run_at = now() where run_at is not null",
    "row hidden but not erased": "select tocsin.delete_user('a-r1')",
    "delivery of a deleted user": "delete from tocsin.user_records where id = 'a-r1'",
    "failed event": "update tocsin.events set status = 'failed' where kind = 'club.news'",
    "failed delivery": "update tocsin.deliveries set status = 'failed' where medium = 'ios'",
    "email given up too soon": """
        update tocsin.deliveries set status = 'failed', error = 'outcome_unknown',
            unconfirmed = 2
        where medium = 'email'""",
    "wrong count": "update tocsin.contents set count = count + 1",
    "batch doubled": "update tocsin.contents set body = body || ' ' || body where count > 0",
    "lost from a batch": "delete from tocsin.notifications where user_id like '%.patient'",
    "stray batch": f"update tocsin.notifications set user_id = 'a-r1' where id = {A_BATCH}",
    "batch that never left": "update tocsin.batches set due_at = now()",
    "snooze that never ended": f"select tocsin.snooze('a-r1', array[{A_ROW}], now())",
    "read after its snooze": "select tocsin.mark_read('b-sleeper')",
    "erasure not finished": "select tocsin.delete_user('a-r2')",
    "attachment not erased": """
        insert into tocsin.attachments values (1, gen_random_uuid(), 0, 'x')""",
}


def harm_to_arrivals(sandbox, model):
    pushes, emails, calls = sandbox.apns, sandbox.resend, sandbox.webhooks
    push, call = next(p for p in pushes.accepted if "-r" in p.json["user_id"]), calls.accepted[0]
    letters = [each for each in emails.accepted if each.subject in model.notes]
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


def harm_to_batches(emails, model):
    def instead(*texts):
        others = [each for each in emails.accepted if each is not whole]
        return [*others, *(evolve(whole, text=text) for text in texts)]

    series = next(iter(model.series.values()))
    withdrawn = next(note for note in series.notes if not note.is_live)
    for role in "patient", "follower":  # A batch, and a daily digest.
        [address] = [each for each in series.mailboxes if role in each]
        [whole] = [each for each in emails.accepted if each.address == address]
        first, *rest = [APP_URL + url for url in links_in(whole.text)]
        yield "batch split", emails, instead(first, " ".join(rest))
        yield "batch doubled", emails, instead(f"{whole.text} {first}")
        yield "lost from a batch", emails, instead(" ".join(rest))
        yield "empty batch", emails, instead(whole.text, "")
        yield "withdrawn from a batch", emails, instead(f"{whole.text} {APP_URL}{withdrawn.url}")


def harm_to_other_media(sandbox, model):
    emails, texts, posts = sandbox.resend, sandbox.twilio, sandbox.teams
    without_files = [evolve(each, json=each.json | {"attachments": []}) for each in emails.accepted]
    text = texts.accepted[0]
    post = next(p for p in posts.accepted if model.notes[p.link.removeprefix(APP_URL)].is_live)
    return [
        ("wrong attachments", emails, without_files),
        ("lost push", sandbox.expo, []),
        ("lost text", texts, texts.accepted[1:]),
        ("text repeated", texts, [*texts.accepted, text]),
        ("stray text", texts, [*texts.accepted, evolve(text, address="+14155550199")]),
        ("lost post", sandbox.slack, []),
        ("lost post", sandbox.discord, []),
        ("post repeated", posts, [*posts.accepted, post]),
        ("stray post", posts, [*posts.accepted, evolve(post, link="/nowhere/")]),
        ("post that pings", posts, [*posts.accepted, evolve(post, hazards=["@all"])]),
    ]


def retries(emails, model):
    """Calls under a key that Resend has taken, and whether each is one that Tocsin may make."""
    letters = [each for each in emails.accepted if each.subject in model.notes]
    letter = next(each for each in letters if not each.attachments)
    digest = next(each for each in emails.accepted if each not in letters)
    yield digest, digest.json | {"text": "Composed afresh"}, True
    yield letter, letter.json | {"text": "Changed"}, False
    yield letter, letter.json | {"to": ["x@example.net"]}, False


async def test_the_audit_names_each_harm(app, sandbox, daemons):
    await daemons.start(CALM_SETTINGS, catalog=CATALOG)
    async with Traffic(app.url, sandbox, seed=2, workspaces=2).flowing() as traffic:
        pass
    assert (await settle_and_audit(app, traffic, sandbox)).problems == []

    async def found(**options):
        report = await audit(app, traffic.model, sandbox, **options)
        return {problem.partition(":")[0] for problem in report.problems}

    for problem, statement in HARM_TO_ROWS.items():
        await app.execute(f"begin; {statement}")
        assert problem in await found()
        await app.execute("rollback")

    for problem, stand_in, arrivals in [
        *harm_to_arrivals(sandbox, traffic.model),
        *harm_to_batches(sandbox.resend, traffic.model),
        *harm_to_other_media(sandbox, traffic.model),
    ]:
        real, stand_in.accepted = stand_in.accepted, arrivals
        assert problem in await found()
        stand_in.accepted = real

    resend = sandbox.resend
    known = await app.column("select provider_id from tocsin.delivery_status")
    first = next(each for each in resend.accepted if each.id in known)
    of_first = f"select {REFERENCE} from tocsin.deliveries d where provider_id = $1"
    reference = await app.value(of_first, first.id)
    copy = with_facts(first.as_received(), id="a", metadata={"tocsin": reference}, is_tracked=False)
    sandbox.ses.accepted = sandbox.postmark.accepted = [copy]
    assert {"email by two providers", "email repeated with no outcome in doubt"} <= await found()
    sandbox.ses.accepted = sandbox.postmark.accepted = []
    assert await found(reports=[("bounced", copy, 401)]) == {
        *("report refused", "lost report", "wrong suppressions")
    }

    for email, changed, is_fair in retries(resend, traffic.model):
        request = evolve(email.request, body=json.dumps([changed]).encode())
        resend.refuse(request, 409, "invalid_idempotent_request")
        assert await found() == (set() if is_fair else {"bad request"})
        resend.refused.pop()

    traffic.model.people["a-r1"].is_deleted = True
    assert await found() == {"withdrawn row"}
