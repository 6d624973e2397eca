"""What `doctor` says of workspaces' own accounts."""

from typing import Any

from actors.delivery.failover import ProviderDispatcher
from actors.delivery.findings import Finding
from actors.rules.errors import quoted
from actors.rules.text.phrasing import counted


async def check_accounts(dispatcher: ProviderDispatcher[Any]) -> list[Finding]:
    """One that fails is only a warning, since it stops nobody else's messages."""
    checked = await dispatcher.check_tenants()
    findings = [
        Finding(
            "accounts",
            True,
            f"{account.name} of {quoted(account.stored.workspace)}: {finding.message}",
            "correct it with set_account, or remove it with delete_account",
        )
        for account, finding in checked
        if not finding.ok
    ]
    if good := [account.name for account, finding in checked if finding.ok]:
        message = f"{counted(len(good), 'account')} passed: {', '.join(sorted(set(good)))}"
        findings.append(Finding("accounts", True, message))
    return findings
