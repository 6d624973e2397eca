"""What `doctor` asks of the database. It only reads."""

from collections.abc import Iterator

from actors.delivery.findings import Finding
from actors.rules.catalog.parser import Catalog
from actors.rules.text.phrasing import duration, some_of
from commands.config.settings import Config
from commands.doctor.stored_checks import check_stored
from commands.wiring.identity import identity_of, mismatch
from storage.connection import installation
from storage.connection.database import Database, DatabaseRefused, DatabaseUnavailable
from storage.connection.migrate import SchemaError, installed_version
from storage.connection.versions import own_schema
from storage.directory import application_queries
from storage.reports import diagnostics
from storage.reports.diagnostics import Access, Server

# Past this, quiet hours, expiry and the latency metric are visibly off.
GREATEST_SKEW = 2.0
OLD_TRANSACTION = 300.0


async def check_database(database: Database, catalog: Catalog, connections: int) -> list[Finding]:
    findings: list[Finding] = []
    try:
        server = await diagnostics.server(database)
        findings += _server(server, database.is_behind_pooler, connections)
        findings.append(_clock(await diagnostics.clock_skew(database)))
        old = await diagnostics.survey(database, "old_transactions", OLD_TRANSACTION)
        findings += (_old_transaction(*each) for each in old)
        access = await diagnostics.access(database)
        if not access.denied:
            findings.append(schema := await _schema(database, access, server.role))
            if version := schema.ok and await installed_version(database):
                async for finding in check_stored(database, catalog, version):
                    findings.append(finding)
        findings += _privileges(access, server.role)
        for name, group in catalog.groups.items():
            problem = await application_queries.group_problem(
                database, group.sql, group.arguments(None, None)
            )
            findings.append(_query(f"the group {name}", f"groups.{name}", problem))
        for name, query in catalog.still_queries.items():
            problem = await application_queries.still_problem(database, query)
            findings.append(_query(f"the `still` of {name}", f'kinds."{name}".still', problem))
    except DatabaseRefused as error:
        fix = "correct the role, password, database or options in database_url; see pg_hba.conf"
        findings.append(Finding("database", False, str(error), fix))
    except DatabaseUnavailable as error:
        fix = "start PostgreSQL, or correct the host and port in database_url"
        findings.append(Finding("database", False, str(error), fix))
    return findings


def _server(server: Server, is_behind_pooler: bool, connections: int) -> Iterator[Finding]:
    yield Finding("database", True, f"PostgreSQL {server.version} answers, as {server.role}")
    if server.encoding != "UTF8":
        message = f"its encoding is {server.encoding}, which cannot hold everyone's text"
        yield Finding("database", False, message, "use one made with `createdb --encoding UTF8`")
    if server.is_read_only:
        fix = "point database_url at the primary, with default_transaction_read_only off"
        yield Finding("database", False, "it is read-only", fix)
    if not server.has_autovacuum:
        message = "autovacuum is off, so the queues will slow down"
        yield Finding("database", True, message, "set autovacuum = on")
    if server.wakes_in_prepared_transactions:
        message = "it allows PREPARE TRANSACTION, which fails after a call that wakes the daemon"
        fix = "if the application uses it: alter role ITS_ROLE set tocsin.wakeup = off"
        yield Finding("database", True, message, fix)
    if is_behind_pooler:
        message = "it is behind a pooler, so new events wait for poll_interval"
        fix = (
            "connect directly, or lower poll_interval; if it is a proxy that gives each client "
            'a session of its own, set database_pooler = "none"'
        )
        yield Finding("database", True, message, fix)
    elif server.most_connections < connections:
        message = (
            f"it allows {server.most_connections} connections, "
            f"and a busy daemon opens {connections}"
        )
        fix = "lower database_connections, or raise max_connections or the CONNECTION LIMIT"
        yield Finding("database", True, message, fix)


def _clock(skew: float) -> Finding:
    if abs(skew) <= GREATEST_SKEW:
        return Finding("clock", True, "the database's clock agrees with this host's")
    side = "ahead of" if skew > 0 else "behind"
    message = f"the database's clock is {duration(abs(skew))} {side} this host's"
    return Finding("clock", True, message, "run NTP on both; providers refuse misdated tokens")


def _old_transaction(pid: int, role: str, age: float) -> Finding:
    message = f"{role} has had a transaction open for {duration(age)}, which slows the queues"
    fix = f"let it finish, or run: select pg_terminate_backend({pid})"
    return Finding("database", True, message, fix)


async def _schema(database: Database, access: Access, role: str) -> Finding:
    try:
        version = await installed_version(database)
    except SchemaError as error:
        problem, _, fix = str(error).partition("; ")
        return Finding("schema", False, problem, fix)
    if version == (latest := own_schema().version):
        return Finding("schema", True, f"version {version}, the latest")
    found = f"it is at version {version}, not {latest}" if version else "it is not installed"
    if access.may_create:
        return Finding("schema", True, found, "run `tocsin migrate`; `tocsin run` does so too")
    grant = f"create schema tocsin authorization {role}"
    if access.has_schema:
        grant = f"alter schema tocsin owner to {role}"
    message = f"{found}, and {role} may not migrate it"
    fix = f"have the database's owner run: grant {role} to current_user; {grant}"
    return Finding("schema", False, message, fix)


def _privileges(access: Access, role: str) -> Iterator[Finding]:
    if access.denied:
        message = f"{role} may not use {some_of(access.denied)}"
        fix = f"connect as the schema's owner, {access.owner}; grant_access admits only producers"
        yield Finding("privileges", False, message, fix)
    elif access.producers:
        yield Finding("privileges", True, f"{some_of(access.producers)} may enqueue")
    elif access.has_schema:
        message = "only the owner may enqueue; tocsin.grant_access(role) admits another role"
        yield Finding("privileges", True, message)
    if access.open_to_public:
        fix = "; ".join(
            f"revoke all on all {sort} in schema tocsin from public"
            for sort in ("functions", "tables")
        )
        message = f"PUBLIC has rights on {some_of(access.open_to_public)}"
        yield Finding("privileges", True, message, fix)


def _query(what: str, key: str, problem: str | None) -> Finding:
    if problem is None:
        return Finding("catalog", True, f"{what} is a valid query")
    fix = f"correct {key}, or grant this role select on what it reads and usage on its schema"
    if "row-level security" in problem:
        fix = "have it read a view that the table's owner owns, or give this role BYPASSRLS"
    return Finding("catalog", False, f"{what} would fail: {problem}", fix)


async def check_identity(database: Database, config: Config) -> list[Finding]:
    own, is_current = identity_of(config), await installed_version(database) == own_schema().version
    remembered = await installation.identity(database) if is_current else None
    if found := mismatch(remembered, own):
        return [Finding("database", False, *found)]
    if remembered == own:
        return [Finding("database", True, f"it belongs to {own}")]
    message = f"from the next start it will belong to {own}, and refuse a daemon that differs"
    return [Finding("database", True, message)]
