"""Compares the model with the database, and with what the stand-ins received."""

from collections import Counter, namedtuple

from tests.chaos.audit_batches import check_counted_rows
from tests.chaos.audit_emails import MOST_COPIES, SPARE_FILES, check_reports
from tests.chaos.audit_messengers import check_messengers
from tests.chaos.audit_sends import check_sends
from tests.chaos.report import Report

Row = namedtuple("Row", "id url user_id type body count read_at")
SNOOZES = "select count(*) from tocsin.notifications where returned_at is not null"
# Those who have an inbox row; the percentage with a device or an address; and its share of rows.
RECIPIENTS = """
    select count(*), 100 * count(*) filter (where is_reached) / count(*),
        (100 * sum(rows) filter (where is_reached))::bigint / sum(rows)::bigint
    from (select user_id, count(*) as rows from tocsin.notifications group by 1) n
    join tocsin.users u on u.id = n.user_id, lateral (
        select u.email is not null or u.id in (select user_id from tocsin.device_status)
    ) found (is_reached)"""
SHARED_NAMES = """
    select count(*) from (
        select from tocsin.events where {0} is not null
        group by {0} having count(distinct workspace) > 1
    ) shared"""
NAMES = {
    "keys": "key_hash",
    "channels": "channel",
    "messages": "message_id",
    "threads": "parent_id",
}
# Each of these must find nothing.
IRREGULARITIES = {
    "failed event": """
        select id, kind, error from tocsin.event_status
        where status = 'failed' or status = 'pending' or status = 'processing'""",
    "failed delivery": """
        select id, medium, error from tocsin.delivery_status
        where status not in ('sent', 'cancelled')
          and not (medium in ('email', 'sms', 'slack', 'telegram', 'whatsapp')
              and status = 'failed' and error ~ '^outcome_unknown'
              and provider is distinct from 'resend')
          and not (address like 'bounce+%' and error = 'bounced') is true""",
    "email given up too soon": f"""
        select id, unconfirmed from tocsin.deliveries
        where medium = 'email' and error ~ '^outcome_unknown' and unconfirmed < {MOST_COPIES}""",
    "row before its time": """
        select i.id from tocsin.inbox i join tocsin.event_status e on e.id = i.event_id
        where i.created_at < e.run_at""",
    "row hidden but not erased": """
        select id from tocsin.notifications except select id from tocsin.inbox""",
    "delivery of a deleted user": """
        select id from tocsin.deliveries where user_id not in (select id from tocsin.users)""",
    "batch that never left": "select id, recipient from tocsin.batches where due_at is not null",
    "snooze that never ended": "select id from tocsin.inbox where snoozed_until is not null",
    "attachment not erased": SPARE_FILES,
    "erasure not finished": "select subject from tocsin.tombstones",
}


async def describe_traffic(report, app):
    [(people, of_people, of_rows)] = await app.tuples(RECIPIENTS)
    report.counts["recipients"] = people
    report.counts["% of them have a device or an address"] = of_people
    report.counts["% of inbox rows are theirs"] = of_rows
    for name, column in NAMES.items():
        shared = await app.value(SHARED_NAMES.format(column))
        report.counts[f"{name} with one name in several workspaces"] = shared


async def audit(
    app, model, sandbox, *, was_cut=lambda stand_in, push: False, most_repeats=0, reports=()
):
    """`app` must be able to read the private tables.

    A push may be repeated once for each attempt that had no answer or `was_cut`. Other repeats
    need an attempt that a crash interrupted, and there may be `most_repeats` of them in all.
    """
    report = Report()
    for problem, query in IRREGULARITIES.items():
        for row in await app.tuples(query):
            report.check(False, problem, *row)
    found = await app.tuples(f"select {', '.join(Row._fields)} from tocsin.inbox")
    rows = list(map(Row._make, found))
    report.counts["inbox rows"] = len(rows)
    report.counts["inbox rows back from a snooze"] = await app.value(SNOOZES)

    _check_inbox(report, model, [row for row in rows if row.url not in model.series])
    check_counted_rows(report, model, [row for row in rows if row.url in model.series])
    await check_sends(report, app, model, rows, sandbox, was_cut)
    await check_messengers(report, app, model, sandbox)
    await check_reports(report, app, reports)
    repeats = report.counts["repeated pushes, after crashes"]
    report.check(repeats <= most_repeats, "more repeats than were in flight", repeats, most_repeats)
    return report


def _check_inbox(report, model, rows):
    found = Counter((row.url, row.user_id, row.type) for row in rows)
    for (url, user, type_), count in found.items():
        note, person = model.notes.get(url), model.people.get(user)
        is_due = note and person and note.allows(person, type_)
        report.check(count == 1, "inbox row twice", url, user, type_)
        report.check(is_due, "stray inbox row", url, user, type_)
        if is_due:
            report.check(note.is_live and not person.is_deleted, "withdrawn row", url, user)
    for note in model.notes.values():
        for person, type_ in note.rows:
            name = note.url, person.id, type_
            report.check(name in found or not note.owes(person), "lost inbox row", *name)
    for row in rows:
        if (note := model.notes.get(row.url)) and "text" in note.payload:
            seen = person.last_seen if (person := model.people.get(row.user_id)) else {}
            text = seen.get(note.url, note.payload["text"])
            report.check(row.body == text, "stale text", note.url, row.user_id, row.body)
        if row.read_at and (person := model.people.get(row.user_id)):
            report.check(person.trait != "sleeper", "read after its snooze", row.url)
