"""The exact commands that put things right, quoted so that they can be pasted."""

import shlex

from actors.media import MEDIA, all_platforms
from storage.records import Address, Json


def retry(**options: object) -> str:
    return command("retry", **options)


def command(name: str, **options: object) -> str:
    given = [(f"--{key}", str(value)) for key, value in options.items() if value]
    return shlex.join(["tocsin", name, *(word for pair in given for word in pair)])


def for_send(delivery: Json) -> str | None:
    if delivery["status"] != "failed" or delivery["found_dead_device"]:
        return for_skip(delivery["error"], delivery)
    if delivery["suppressed"]:
        return _restore(delivery["address"], delivery["suppressed"])
    again = retry(event=delivery["event_id"], medium=delivery["medium"])
    if reason := delivery["switched_off"]:
        return f"{command('revive', medium=delivery['medium'], reason=reason)} && {again}"
    return None if delivery["retry_obstacle"] else again


def for_skip(reason: str | None, target: Json | None) -> str | None:
    """`target` has an `address`, and why that is `suppressed` if it still is."""
    if reason == "suppressed" and target:
        return _restore(target["address"], target["suppressed"])
    return command("doctor") if reason == "provider_unconfigured" else None


def for_dead_addresses(platform: str) -> str | None:
    medium = all_platforms()[platform]
    can_revive = medium.destination is not Address or medium.revivable
    only = {"medium": platform, "since": "2h"}
    return f"{command('revive', **only)} && {retry(**only)}" if can_revive else None


def without_sender(workspace: str) -> str:
    return _select("set_workspace", workspace, '{"email_from": null}')


def with_fallback(workspace: str, provider: str) -> str:
    return _select("set_account", workspace, provider, '{"fallback": true}')


def _restore(address: str | None, suppressed: str | None) -> str | None:
    is_final = any(suppressed in medium.final_suppressions for medium in MEDIA)
    return _select("restore_address", address) if address and suppressed and not is_final else None


def _select(function: str, *arguments: str) -> str:
    literals = ("'{}'".format(each.replace("'", "''")) for each in arguments)
    return f"select tocsin.{function}({', '.join(literals)});"
