"""What `doctor` says of names that several workspaces have, and of workspaces with no people."""

from actors.delivery.findings import Finding
from actors.rules.errors import quoted
from actors.rules.text.phrasing import counted, in_a_row
from storage.connection.database import Database, QueryTooSlow
from storage.directory import workspaces


async def check_workspaces(database: Database) -> list[Finding]:
    try:
        keys, empty = await workspaces.survey(database)
    except QueryTooSlow:
        message = "there was no time to compare the workspaces' keys and people"
        return [Finding("workspaces", True, message, "run doctor with a longer statement_timeout")]
    findings = []
    if keys:
        message = f"several workspaces have {counted(keys, 'dedup key')}, and each notifies in each"
        fix = "pass the workspace to retract, which refuses such a key without one"
        findings.append(Finding("workspaces", True, message, fix))
    if empty:
        message = (
            f"`everyone` would fail in {in_a_row(list(map(quoted, empty)))}, for want of people"
        )
        fix = "if you use that group, name each person there: set_user(id, '{}', workspace)"
        findings.append(Finding("workspaces", True, message, fix))
    return findings
