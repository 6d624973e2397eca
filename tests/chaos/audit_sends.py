"""Compares the model with what the stand-ins received."""

import json
import math
from collections import Counter, defaultdict

from tests.chaos.audit_batches import check_batched_emails, links_in
from tests.chaos.audit_emails import emails_without_repeats
from tests.chaos.model import APP_URL

DIGESTED = ("dm_message", "mention", "keyword")
# Refusals that a correct sender meets: three daemons share each rate, and may replay one batch.
FAIR_REFUSALS = (
    *("rate_limit_exceeded", "concurrent_idempotent_requests", "throttled"),
    *("rate_limited", "20429", "TOO_MANY_REQUESTS", "ratelimited", "too_many_requests"),
    # A change or deletion that is repeated, or finds that another has done the same.
    *("not_modified", "message_not_found", "nothing_to_edit", "nothing_to_delete"),
)
# Each push's attempts with an unknown outcome: those that the provider left unanswered, and those
# that were in flight when something happened to the daemon.
PUSH_DOUBTS = """
    select v.address, d.notification_id,
        count(*) filter (where a.error ~ '^(timeout|network error)'),
        count(*) filter (where a.outcome = 'lost' or a.error ~ '^interrupted')
    from tocsin.attempts a
    join tocsin.deliveries d on d.id = a.delivery_id
    join tocsin.devices v on v.id = d.device_id
    group by 1, 2"""
# The same for texts and posts, by their event's key. The last column is for one that was given up.
OTHER_DOUBTS = """
    select e.dedup_key,
        coalesce(d.webhook_id, concat(nullif(d.medium, 'sms') || ':', d.address)),
        count(*) filter (
            where a.outcome = 'lost' or a.error ~ '^(timeout|network error|interrupted)'
        ),
        bool_or(d.status = 'failed')
    from tocsin.delivery_status d
    join tocsin.event_status e on e.id = d.event_id
    join tocsin.attempts a on a.delivery_id = d.id
    where d.medium in ('sms', 'whatsapp', 'webhook')
    group by 1, 2"""
LEFT_BEHIND = """
    select v.address, d.notification_id
    from tocsin.deliveries d join tocsin.devices v on v.id = d.device_id
    where d.status = 'cancelled' and d.error = 'not_member'"""


async def check_sends(report, app, model, rows, sandbox, was_cut):
    doubts = {row[:2]: row[2:] for row in await app.tuples(PUSH_DOUBTS)}
    left_behind = set(await app.tuples(LEFT_BEHIND))
    _check_pushes(report, model, rows, sandbox, doubts, left_behind, was_cut)
    _check_emails(report, model, rows, await emails_without_repeats(report, app, sandbox))
    _check_calls(report, model, sandbox.webhooks.accepted)
    doubts = {row[:2]: row[2:] for row in await app.tuples(OTHER_DOUBTS)}
    _check_texts(report, model, sandbox.twilio.accepted, doubts)
    _check_posts(report, model, sandbox, doubts, was_cut)
    _check_refusals(report, model, sandbox)


def _pushes(sandbox):
    for push in sandbox.web_push.accepted:
        yield sandbox.web_push, push, push.json["notification"]["data"]
    for push in sandbox.fcm.accepted:
        yield sandbox.fcm, push, push.message["data"]
    for push in sandbox.apns.accepted:
        yield sandbox.apns, push, push.json
    for push in sandbox.expo.accepted:
        yield sandbox.expo, push, push.json["data"]


def _check_pushes(report, model, rows, sandbox, doubts, left_behind, was_cut):
    owners = {address: person for person in model.people.values() for address in person.devices}
    copies, cuts, of_series = Counter(), Counter(), set()
    for stand_in, push, data in _pushes(sandbox):
        note, person = model.notes.get(data.get("url")), owners[push.address]
        if series := model.series.get(data.get("url")):  # How many there are depends on timing.
            report.check(person.id in series.inboxes, "stray push", person.id, data)
            report.counts["pushes of batches"] += 1
            of_series.add((push.address, series.url))
            continue
        is_due = note and person.takes_push and note.allows(person, data["type"])
        report.check(is_due and data["user_id"] == person.id, "stray push", person.id, data)
        report.counts[f"{stand_in.name} pushes"] += 1
        copies[push.address, int(data["id"])] += 1
        # When a connection breaks, libcurl may repeat its unanswered requests by itself.
        cuts[push.address, int(data["id"])] += was_cut(stand_in, push)

    for (address, id_), count in copies.items():
        report.counts["repeated pushes"] += count - 1
        if not (person := owners[address]).is_deleted:  # Their attempts were erased with them.
            unanswered, interrupted = doubts.get((address, id_), (0, 0))
            rest = max(0, count - 1 - unanswered - cuts[address, id_])
            report.counts["repeated pushes, after crashes"] += rest
            report.check(
                rest <= interrupted, "push repeated with no outcome in doubt", person.id, id_
            )
    for row in rows:
        if (person := model.people.get(row.user_id)) and person.takes_push:
            for address in person.devices:
                has_come = (address, row.id) in copies or (address, row.url) in of_series
                # Someone who has left a channel gets nothing that was waiting.
                has_left = person.left_at < math.inf and (address, row.id) in left_behind
                report.check(has_come or has_left, "lost push", row.url, person.id)


def _check_emails(report, model, rows, emails):
    report.counts["emails"] = len(emails)
    owners = {person.email: person for person in model.people.values()}
    batched = {address for series in model.series.values() for address in series.mailboxes}
    check_batched_emails(report, model, [each for each in emails if each.address in batched])
    letters, digested = Counter(), Counter()
    for email in (each for each in emails if each.address not in batched):
        if note := model.notes.get(email.subject):
            letters[note.url, email.address] += 1
            files = tuple(file.content for file in email.attachments)
            report.check(files == note.files, "wrong attachments", note.url, email.address)
            report.counts["emails with attachments"] += bool(files)
            continue
        urls = links_in(email.text)
        report.check(urls, "stray email", email.subject, email.address)
        report.counts["digests"] += 1
        digested.update((url, email.address) for url in urls)

    for (url, address), count in letters.items():
        report.check(count == 1, "email twice", url, address)
        report.check(address in model.notes[url].emails, "stray email", url, address)
    for note in model.notes.values():
        for address in note.emails if note.is_live else ():
            report.check((note.url, address) in letters, "lost email", note.url, address)

    for (url, address), count in digested.items():
        note, person = model.notes[url], owners[address]
        due = sum(note.allows(person, type_) for type_ in DIGESTED) * person.takes_email
        report.check(count <= due, "email twice" if due else "stray email", "digest", url, address)
    for row in rows:
        person = model.people.get(row.user_id)
        if person and person.takes_email and row.type in DIGESTED and not row.read_at:
            report.check((row.url, person.email) in digested, "lost digest", row.url, person.id)


def _check_calls(report, model, calls):
    report.counts["webhook calls"] = len(calls)
    ids = defaultdict(set)
    messages = {
        (note.payload.get("workspace"), note.message_id): note.url
        for note in model.notes.values()
        if note.kind == "channel_message"
    }
    for call in calls:
        kind, data = call.json["type"], call.json["data"]
        url, text = data.get("url"), None
        if kind == "message_edited":
            url, text = messages.get((data.get("workspace"), data["message_id"])), data["text"]
        ids[url, (call.address, kind, text)].add(call.id)
    report.counts["repeated webhook calls"] = len(calls) - len(ids)
    for (url, call), seen in ids.items():
        report.check(url in model.notes and call in model.notes[url].calls, "stray call", url, call)
        report.check(len(seen) == 1, "call repeated under another id", url, call)
    for note in model.notes.values():
        for call in note.calls if note.is_live else ():
            report.check((note.url, call) in ids, "lost call", note.url, call)


def _check_texts(report, model, texts, doubts):
    """Twilio cannot merge repeats, so a text is given up after two attempts with no answer."""
    report.counts["texts"] = len(texts)
    report.counts["of them by WhatsApp"] = sum("ContentSid" in each.fields for each in texts)
    copies = Counter((text.body.rpartition(" | ")[2], text.address) for text in texts)
    for note in model.notes.values():
        for phone in note.texts:
            count = copies.pop((note.url, phone), 0)
            in_doubt, was_given_up = doubts.get((note.key, phone), (0, False))
            report.check(count or (was_given_up and in_doubt), "lost text", note.url, phone)
            report.check(count <= 1 + min(in_doubt, 1), "text repeated", note.url, phone, count)
            report.counts["repeated texts"] += count > 1
            report.counts["texts given up, which never arrived"] += not count
    for url, phone in copies:
        report.check(False, "stray text", url, phone)


def _check_posts(report, model, sandbox, doubts, was_cut):
    copies, cuts = Counter(), Counter()
    for service in sandbox.slack, sandbox.discord, sandbox.teams:
        report.counts[f"{service.name} posts"] = len(service.accepted)
        for post in service.accepted:
            name = post.link.removeprefix(APP_URL), post.address
            copies[name] += 1
            cuts[name] += was_cut(service, post)
            report.check(not post.hazards, "post that pings", *name)
    for note in model.notes.values():
        for room, hook in note.posts.items():
            count = copies.pop((note.url, room), 0)
            report.counts["repeated posts"] += max(0, count - 1)
            if note.is_live:
                most = 1 + doubts.get((note.key, hook), [0])[0] + cuts[note.url, room]
                report.check(count, "lost post", note.url, hook)
                report.check(count <= most, "post repeated", note.url, hook, count)
    for url, room in copies:
        report.check(False, "stray post", url, room)


def _check_refusals(report, model, sandbox):
    taken, offered = defaultdict(list), defaultdict(list)
    for email in sandbox.resend.accepted:
        taken[email.headers["idempotency-key"]].append(email.json)
    for request in sandbox.resend.requests:
        offered[request.headers["idempotency-key"]].append(request)
    for stand_in in sandbox.stand_ins:
        for refusal in stand_in.refused:
            is_fair = refusal.injected or refusal.reason.startswith(FAIR_REFUSALS)
            if refusal.reason == "invalid_idempotent_request" and not is_fair:
                key = refusal.request.headers["idempotency-key"]
                calls = [_emails_of(request) for request in offered[key]]
                emails = _emails_of(refusal.request)
                is_fair = _is_another_cut_of_its_batch(model, emails, taken[key], calls)
            report.check(is_fair, "bad request", stand_in.name, refusal.reason)


def _emails_of(request):
    body = json.loads(request.body)
    return body if isinstance(body, list) else [body]


def _is_another_cut_of_its_batch(model, refused, taken, calls):
    """A retry offers any of its batch's emails under their key, to learn whether a call arrived.

    It adds none. Only a digest or a batch's email may read differently, being composed afresh.
    """

    def names(emails):
        return Counter(
            (*each["to"], each["subject"] if each["subject"] in model.notes else None)
            for each in emails
        )

    letters = [each for each in refused + taken if each["subject"] in model.notes]
    return (
        bool(taken)
        and refused != taken
        and any(names(refused) | names(taken) <= names(call) for call in calls)
        and all(a == b for a in letters for b in letters if names([a]) == names([b]))
    )
