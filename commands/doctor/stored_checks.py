"""What `doctor` says of the users, workspaces, webhooks and work that the database holds."""

from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from typing import Any

from actors.delivery.failover import ProviderDispatcher
from actors.delivery.findings import Finding
from actors.media.email.envelope.extras import Rule
from actors.media.medium import Medium
from actors.media.sms.settings import STALE_AFTER
from actors.reports.conflicts import conflicts
from actors.rules.catalog.kinds import Catalog, Kind
from actors.rules.errors import PlanError, quoted
from actors.rules.localization.zones import zone_of
from actors.rules.planning.batches import lists_events
from actors.rules.policy.gate import Reason
from actors.rules.routes import SENSITIVE_ROW_LIFE
from actors.rules.text.phrasing import counted, duration, in_a_row, some_of
from actors.rules.wordings.checking import check_texts, editable_kind
from actors.rules.wordings.overlay import WorkspaceWording
from storage.connection.database import Database, DatabaseFailure, QueryTooSlow
from storage.connection.migrate import installed_version
from storage.connection.versions import own_schema
from storage.delivery import hourly_limits
from storage.directory import workspaces
from storage.erasure import purging
from storage.records import INBOX, NO_WORKSPACE
from storage.reports.diagnostics import survey

# The version of the schema whose migration turns `suppress` into `hold`.
HOLDS_SINCE = 3
GIVE_A_ZONE = "give set_user a timezone such as Europe/Paris"
ALLOW_MORE_TIME = "run doctor with a longer statement_timeout"
WORDINGS_CHECKED = 2000
WORDINGS_NAMED = 5

Findings = AsyncIterator[Finding]


async def check_stored(database: Database, catalog: Catalog, version: int) -> Findings:
    """`version` is the schema's. Each check runs only if its tables are there."""
    checks = [_times(database, catalog, version), _inactive_webhooks(database)]
    if version > 1:  # Release 1.0 had no workspaces of its own.
        checks += [_customers_webhooks(database, catalog), _scopes(database)]
        checks += [_erasure(database, catalog), _merged_email(database, catalog)]
    if version == own_schema().version:
        checks += [_workspaces(database), _wordings(database, catalog)]
        checks.append(_waiting_work(database, catalog))
    for check in checks:
        async for finding in check:
            yield finding


async def _times(database: Database, catalog: Catalog, version: int) -> Findings:
    suppressing = without_zone = 0
    try:
        zones = await survey(database, "zones")
        if version < HOLDS_SINCE:
            [(suppressing,)] = await survey(database, "suppressing_users")
        else:
            [(without_zone,)] = await survey(database, "quiet_users_without_zone")
        overdue = await survey(database, "overdue_events", STALE_AFTER)
    except QueryTooSlow:
        message = "there was no time to check time zones, quiet hours and overdue events"
        yield Finding("users", True, message, ALLOW_MORE_TIME)
        return
    if unusable := {zone: count for zone, count in zones if not zone_of(zone)}:
        message = (
            f"{_users_have(sum(unusable.values()))} a time zone that cannot be used, "
            f"and so no quiet hours: {some_of(list(map(quoted, unusable)))}"
        )
        yield Finding("users", True, message, GIVE_A_ZONE)
    if without_zone:
        message = f"{_users_have(without_zone)} quiet hours but no time zone to keep them by"
        yield Finding("users", True, message, f"{GIVE_A_ZONE}, or give one to set_workspace")
    if suppressing:
        message = (
            f"{_users_have(suppressing)} quiet hours that suppress, "
            "which will hold after the migration"
        )
        fix = (
            "the view `preferences` lists them; after migrating, "
            'set "mode": "suppress" again for those who had asked for it'
        )
        yield Finding("users", True, message, fix)
    lasting = {name for name, kind in catalog.kinds.items() if kind.expires_after}
    if stale := {kind: count for kind, count in overdue if kind not in lasting}:
        message = (
            f"{counted(sum(stale.values()), 'event has', 'events have')} been due for over a day, "
            f"too long for a text, or a push past push.ttl: {some_of(list(map(quoted, stale)))}"
        )
        fix = "give expires_after to a kind that is worth sending so late"
        yield Finding("events", True, message, fix)


def _users_have(count: int) -> str:
    return counted(count, "user has", "users have")


async def _inactive_webhooks(database: Database) -> Findings:
    if inactive := [f"{name} ({why})" for name, why in await survey(database, "inactive_webhooks")]:
        fix = "give set_webhook a URL that works, or call delete_webhook; webhook_status lists them"
        yield Finding("webhooks", True, f"switched off: {some_of(inactive)}", fix)


async def _customers_webhooks(database: Database, catalog: Catalog) -> Findings:
    if ids := [row["id"] for row in await survey(database, "customers_webhooks")]:
        offered = [name for name, kind in catalog.kinds.items() if kind.disclosure.is_offered]
        gets = f"only {some_of(offered)}" if offered else "nothing"
        message = f"a workspace's webhook that names no kinds gets {gets}: {some_of(ids)}"
        fix = "give `webhook = true` to each kind that customers may see, or `kinds` to set_webhook"
        yield Finding("webhooks", True, message, None if offered else fix)


async def _scopes(database: Database) -> Findings:
    [(deleted, unsubscribes)] = await survey(database, "deletions_and_unsubscribes")
    if deleted:
        message = f'a token for the id of a deleted user needs the claim "iat" ({deleted:,} so far)'
        yield Finding("users", True, message)
    if unsubscribes:
        message = (
            "a link in a workspace's mail unsubscribes from that workspace alone; "
            f"stored unsubscribes that cover every workspace: {unsubscribes:,}"
        )
        yield Finding("users", True, message)
    if ids := [row["id"] for row in await survey(database, "workspaces_with_app_path")]:
        message = f"the url /orders/7 goes under the path of the app_url of {some_of(ids)}"
        yield Finding("workspaces", True, message)


async def _erasure(database: Database, catalog: Catalog) -> Findings:
    notes = [
        f"{kind.name} is sensitive, so its inbox rows show their text for "
        f"{duration(kind.expires_after or SENSITIVE_ROW_LIFE)}, and then go"
        for kind in catalog.kinds.values()
        if kind.sensitive and kind.envelopes.get(INBOX)
    ]
    with suppress(QueryTooSlow):
        if count := await purging.scheduled_for_deleted(database):
            notes.append(f"{counted(count, 'scheduled event')} for deleted users will send nothing")
        for name in await purging.kinds_with_keys(database, catalog.sensitive_kinds):
            notes.append(f"{name} is sensitive, so event_status shows no key for its new events")
    for note in notes:
        yield Finding("erasure", True, note)


async def _merged_email(database: Database, catalog: Catalog) -> Findings:
    """Names the kinds whose email a digest or a batch does not merge into one."""
    digested: Collection[str] = ()
    with suppress(QueryTooSlow):
        digested = {row["kind"] for row in await survey(database, "digested_kinds")}
    for kind in catalog.kinds.values():
        for note in sorted(_unmerged(kind, kind.name in digested)):
            yield Finding("email", True, f"{kind.name}: {note}")


def _unmerged(kind: Kind, is_digested: bool) -> set[str]:
    notes, has_rows = set(), bool(kind.envelopes.get(INBOX))
    for rule in kind.envelopes.get("email", ()):
        keys = rule.extras if isinstance(rule.extras, Rule) else None
        if is_digested and not has_rows:
            notes.add("digests carry its whole text, since it has no inbox row")
        if is_digested and keys and (keys.attachments or keys.cc or keys.bcc or keys.calendar):
            notes.add("an email with files or copies goes by itself, and not in a digest")
        if rule.batch_key and not has_rows and lists_events(rule):
            notes.add("a long batch is several emails, since it has no inbox row")
        if rule.batch_key and keys and (keys.sender or keys.reply_to or keys.cc or keys.bcc):
            notes.add("events that differ in from, reply_to or copies do not share an email")
    return notes


async def _workspaces(database: Database) -> Findings:
    try:
        keys, empty = await workspaces.survey(database)
    except QueryTooSlow:
        message = "there was no time to compare the workspaces' keys and people"
        yield Finding("workspaces", True, message, ALLOW_MORE_TIME)
        return
    if keys:
        message = f"several workspaces have {counted(keys, 'dedup key')}, and each notifies in each"
        fix = "pass the workspace to retract, which refuses such a key without one"
        yield Finding("workspaces", True, message, fix)
    if names := list(map(quoted, empty)):
        message = f"`everyone` would fail in {in_a_row(names)}, for want of people"
        fix = "if you use that group, name each person there: set_user(id, '{}', workspace)"
        yield Finding("workspaces", True, message, fix)


async def _wordings(database: Database, catalog: Catalog) -> Findings:
    unused = []
    for workspace, name, stored in await workspaces.some_wordings(database, WORDINGS_CHECKED):
        try:
            kind = editable_kind(catalog, name)
            check_texts(WorkspaceWording(catalog, kind, NO_WORKSPACE, stored, workspace))
        except PlanError as error:
            unused.append(
                f"{quoted(workspace)} has a wording of {quoted(name)} that is not used: {error}"
            )
    fix = "mend it with set_wording, or list its fields in the kind's editable"
    for message in unused[:WORDINGS_NAMED]:
        yield Finding("workspaces", True, message, fix)


async def _waiting_work(database: Database, catalog: Catalog) -> Findings:
    fix = "mend the catalog, as by making a new field optional, or use `tocsin cancel`"
    for conflict in await conflicts(database, catalog):
        yield Finding("catalog", False, conflict, fix)


async def check_hourly_limit(database: Database, medium: Medium) -> list[Finding]:
    exceeded: dict[str, int] = {}
    if limit := medium.limits.hourly_limit:
        with suppress(DatabaseFailure):  # The database's own checks say what is wrong with it.
            if await installed_version(database):
                exceeded = await hourly_limits.exceeded(database, medium.name, limit)
    setting = f"{medium.section}.hourly_limit"
    return [
        Finding(
            medium.section,
            True,
            f"one address was sent {most:,} of {kind} in an hour; past {limit:,}, they now wait",
            f"if that many are wanted, raise {setting}, or set it to 0",
        )
        for kind, most in exceeded.items()
    ]


async def check_accounts(dispatcher: ProviderDispatcher[Any]) -> list[Finding]:
    """One that fails is only a warning, since it stops nobody else's messages."""
    checked = await dispatcher.check_tenants()
    fenced = {account for account, finding in checked if finding.message == Reason.NOT_ALLOWED_HERE}
    findings = [
        Finding(
            "accounts",
            True,
            f"{account.name} of {quoted(account.stored.workspace)}: {finding.message}",
            "correct it with set_account, or remove it with delete_account",
        )
        for account, finding in checked
        if not finding.ok and account not in fenced
    ]
    if fenced:
        message = f"outbound.only keeps {counted(len(fenced), 'account')} from being used or tried"
        findings.append(Finding("accounts", True, message))
    if good := [account.name for account, finding in checked if finding.ok]:
        message = f"{counted(len(good), 'account')} passed: {', '.join(sorted(set(good)))}"
        findings.append(Finding("accounts", True, message))
    return findings
