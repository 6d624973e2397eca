"""What `doctor` says of workspaces: names that several have, missing people, and wordings."""

from actors.delivery.findings import Finding
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError, quoted
from actors.rules.text.phrasing import counted, in_a_row
from actors.rules.wordings.checking import check_texts, editable_kind
from actors.rules.wordings.overlay import WorkspaceWording
from storage.connection.database import Database, QueryTooSlow
from storage.directory import workspaces
from storage.records import NO_WORKSPACE

WORDINGS_CHECKED = 2000
WORDINGS_NAMED = 5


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


async def check_wordings(database: Database, catalog: Catalog) -> list[Finding]:
    findings = []
    for workspace, name, stored in await workspaces.some_wordings(database, WORDINGS_CHECKED):
        try:
            kind = editable_kind(catalog, name)
            check_texts(WorkspaceWording(catalog, kind, NO_WORKSPACE, stored, workspace))
        except PlanError as error:
            message = (
                f"{quoted(workspace)} has a wording of {quoted(name)} that is not used: {error}"
            )
            fix = "mend it with set_wording, or list its fields in the kind's editable"
            findings.append(Finding("workspaces", True, message, fix))
    return findings[:WORDINGS_NAMED]
