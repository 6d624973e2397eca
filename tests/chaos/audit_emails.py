"""What failover and the providers' reports must leave true. Only Resend can merge a repeat."""

import json
from collections import defaultdict

from actors.rules.parsing.addresses import address_hash

MOST_COPIES = 3
# As a provider is given it. A repeat of a key sends a failed email again, under a new one.
REFERENCE = "d.id || '-' || replace(d.public_id::text, '-', '')"
DOUBTS = """
    select d.id, count(*) filter (
        where a.outcome = 'lost' or a.error ~ '^(timeout|network|interrupted)|may have arrived'
    )
    from tocsin.deliveries d join tocsin.attempts a on a.delivery_id = d.id
    where d.medium = 'email' group by 1"""
GIVEN_UP = f"""
    select {REFERENCE} from tocsin.deliveries d
    where medium = 'email' and status = 'failed' and error ~ '^outcome_unknown'"""
# Only the files of an email that was given up may stay, for `tocsin retry`.
SPARE_FILES = """
    select distinct event_id from tocsin.attachments
    except select event_id from tocsin.deliveries
    where medium = 'email' and status = 'failed' and error ~ '^outcome_unknown'"""
RETRY = f"""
    update tocsin.deliveries d
    set status = 'pending', finished_at = null, unconfirmed = 0, due_at = now()
    where {REFERENCE} = any ($1)"""
REPORTED = f"""
    select {REFERENCE}, s.provider_id, s.delivered_at is not null, s.error
    from tocsin.delivery_status s join tocsin.deliveries d using (id) where s.medium = 'email'"""


def _reference_of(email):
    """Resend is given none."""
    if hasattr(email, "json"):
        return None
    if hasattr(email, "metadata"):
        return email.metadata["tocsin"]
    return json.loads(str(email.message["X-Mailgun-Variables"]))["tocsin"]


def _copies(sandbox):
    found = defaultdict(list)
    for stand_in in *sandbox.mail_services, sandbox.smtp:
        for email in stand_in.accepted:
            found[_reference_of(email)].append((stand_in.name, email))
    return found


async def retry_what_never_arrived(app, sandbox):
    """As an operator would, having asked the provider. Returns whether there was any."""
    if lost := set(await app.column(GIVEN_UP)) - _copies(sandbox).keys():
        await app.execute(RETRY, list(lost))
    return bool(lost)


async def emails_without_repeats(report, app, sandbox):
    """Each delivery's last email, once its earlier ones are found to have been in doubt."""
    doubts = dict(await app.tuples(DOUBTS))
    copies = _copies(sandbox)
    emails = [email for _, email in copies.pop(None, [])]
    report.counts["emails by resend"] = len(emails)
    report.counts["emails given up, which had arrived"] = len(await app.column(GIVEN_UP))
    latest = dict(await app.tuples(f"select id, {REFERENCE} from tocsin.deliveries d"))
    for reference, arrivals in copies.items():
        (name, email), repeats = arrivals[-1], len(arrivals) - 1
        id_ = int(reference.partition("-")[0])
        if latest.get(id_, reference) == reference:
            emails.append(email)
        report.counts[f"emails by {name}"] += 1
        report.counts["repeated emails"] += repeats
        report.check(all(each == name for each, _ in arrivals), "email by two providers", id_)
        # A deleted user's attempts were erased with them.
        most = min(doubts.get(id_, MOST_COPIES), MOST_COPIES - 1)
        report.check(repeats <= most, "email repeated with no outcome in doubt", id_, name)
    return emails


async def check_reports(report, app, reports):
    rows = await app.tuples(REPORTED)
    by_reference, by_provider_id = ({row[key]: row[2:] for row in rows} for key in (0, 1))
    suppressed = set(await app.column("select address_hash from tocsin.suppressions"))
    for fate, email, status in reports:
        report.counts[f"reports of emails {fate}"] += 1
        report.check(status == 200, "report refused", fate, email.address, status)
        reference = _reference_of(email)
        row = by_reference.get(reference) if reference else by_provider_id.get(email.id)
        if row:  # Or else it has been erased.
            is_delivered, error = row
            is_recorded = is_delivered if fate == "delivered" else error == "bounced"
            report.check(is_recorded, "lost report", fate, email.address, reference)
    bounced = {address_hash(email.address) for fate, email, _ in reports if fate == "bounced"}
    report.check(suppressed == bounced, "wrong suppressions", len(suppressed), len(bounced))
