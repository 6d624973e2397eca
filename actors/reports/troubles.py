"""What is wrong now, worked out from a daemon's status, and what to do about each thing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from attrs import asdict, field, frozen

from actors.media import all_platforms, all_providers
from actors.reports.outages import held_by_accounts
from actors.reports.reasons import in_words
from actors.reports.remedies import (
    command,
    for_dead_addresses,
    retry,
    with_fallback,
    without_sender,
)
from actors.rules.errors import quoted
from actors.rules.text.phrasing import counted, duration, in_a_row, moment
from actors.runtime.faults import FAULT_ADVICE, INTERNAL_ERROR
from storage.delivery.hourly_limits import HOURLY_LIMIT
from storage.records import Json

# As in the sample alert rules.
OLD_BACKLOG = 300
# A retry or two is routine.
OLD_RETRY = 60
_SETTING = re.compile(r"\w\.\w")


@frozen
class Trouble:
    """`see` has the filters of the console's list of the work that it affects."""

    level: Literal["failing", "warning"]
    summary: str
    detail: str | None = None
    remedy: str | None = None
    see: Mapping[str, str] = field(factory=dict)


def verdict(status: Json) -> dict[str, Any]:
    """One line for the whole database, and the troubles behind it, worst first."""
    providers = troubled_providers(status)
    halted = {name: each for name, each in providers.items() if _is_halted(each)}
    faults = status["faults"] or ()
    explained = {all_providers()[name].platform for name in halted}
    sources = (
        _of_this_daemon(status),
        _of_faults(faults),
        _of_providers(providers),
        _of_daemons(status),
        _of_limits(status["limited"] or ()),
        _of_senders(status["held"] or ()),
        _of_accounts(status),
        _of_queues(status, explained | {each["queue"] for each in faults}),
        _of_batches(status["overdue_batch_age"] or 0),
        _of_failures(status["failures"] or {}, status["can_retry"]),
        _of_erasures(status["ambiguous_erasures"] or ()),
    )
    troubles = [each for source in sources for each in source]
    troubles.sort(key=lambda each: each.level != "failing")
    if not troubles:
        summary = "All is well."
    elif halted and status["backlog"] and not faults:
        summary = _stuck(halted, status)
    else:
        summary = troubles[0].summary
    return {
        "state": troubles[0].level if troubles else "ok",
        "summary": summary,
        "troubles": [asdict(each) for each in troubles],
    }


def _is_halted(provider: Json) -> bool:
    return bool(provider["state"] == "paused" or provider.get("failing_since"))


def _is_troubled(provider: Json) -> bool:
    return _is_halted(provider) or bool(provider["warning"])


def troubled_providers(status: Json) -> dict[str, Json]:
    """Each as the daemon that has most trouble with it sees it. `on` names it, if it is another."""
    others = [each for each in _alive(status) if not each["is_this_one"]]
    reports: dict[str, Json] = {}
    for daemon in [status, *others]:
        for name, report in daemon["providers"].items():
            if name in all_providers() and _gravity(report) > _gravity(reports.get(name)):
                reports[name] = {**report, "on": _name(daemon) if "host" in daemon else None}
    return reports


def _gravity(provider: Json | None) -> int:
    if provider is None:
        return 0
    return sum([provider["state"] == "paused", _is_halted(provider), _is_troubled(provider)])


def _alive(status: Json) -> list[Json]:
    return [each for each in status["daemons"] or () if each["state"] != "silent"]


def _name(daemon: Json) -> str:
    return f"{daemon['host']}, pid {daemon['pid']}"


def _stuck(halted: Mapping[str, Json], status: Json) -> str:
    stuck = sum(_unsent(status, each) for each in {all_providers()[n].platform for n in halted})
    states = {"paused" if each["state"] == "paused" else "failing" for each in halted.values()}
    cause = f"{in_a_row(list(halted))} {'is' if len(halted) == 1 else 'are'}"
    cause += f" {' or '.join(sorted(states))}"
    if not stuck:
        return f"{cause}."
    return f"{counted(stuck, 'send')} {'is' if stuck == 1 else 'are'} stuck: {cause}."


def _unsent(status: Json, name: str) -> int:
    """A queue's work that is due or being retried, but for what workspaces' own accounts hold."""
    queue = status["backlog"][name]
    unsent: int = queue["due"] + queue["later"] - queue["scheduled"]
    return max(0, unsent - held_by_accounts(status, name))


def _of_erasures(ambiguous: Iterable[Json]) -> Iterator[Trouble]:
    for each in ambiguous:
        events = in_a_row([str(event) for event in each["events"]])
        yield Trouble(
            "warning",
            "Nothing was retracted by a call that named no workspace.",
            f"Its key or channel is in several workspaces, such as those of the events {events}: "
            f"{in_a_row([quoted(name) for name in each['workspaces']])}.",
            "Call retract or delete_channel again, and pass the workspace that you mean.",
        )


def _of_this_daemon(status: Json) -> Iterator[Trouble]:
    if status["backlog"] is None:
        detail = "The daemon is waiting for it, and nothing is lost."
        yield Trouble("failing", "The database does not answer.", detail, command("doctor"))
    for actor in status["actors"]:
        if actor["state"] == "restarting":
            yield Trouble("failing", f"The actor {actor['name']} has crashed.", actor["last_error"])
    for slow in status["slow"]:
        if slow["state"] == "failing":
            summary = f"The database is too slow for this work: {slow['work']}."
            detail = "Vacuum, end any old transaction, or raise statement_timeout."
            yield Trouble("failing", summary, detail, command("doctor"))
    if refusal := status["catalog"]["refusal"]:
        yield Trouble("warning", "The last reload was refused.", refusal, command("reload"))
    for conflict in status["catalog"]["conflicts"]:
        summary = "Some waiting work would fail with this catalog."
        detail = f"{conflict}. Cancel that work, or mend the catalog and then:"
        yield Trouble("warning", summary, detail, command("reload"))


def _of_faults(faults: Iterable[Json]) -> Iterator[Trouble]:
    for each in faults:
        match each["queue"]:
            case "events":
                work, see = counted(each["waiting"], "event"), {"view": "events"}
            case "batches":
                work, see = counted(each["waiting"], "batch", "batches"), {"view": "waiting"}
            case platform:
                work = counted(each["waiting"], f"{platform} send")
                see = {"view": "deliveries", "medium": platform}
        see["reason"] = INTERNAL_ERROR
        summary = f"A fault in Tocsin holds {work}: {each['fault']}."
        detail = f"Nothing is lost, and the log has the traceback. To mend it, {FAULT_ADVICE}."
        yield Trouble("failing", summary, detail, command("doctor"), see)


def _of_providers(providers: Mapping[str, Json]) -> Iterator[Trouble]:
    for name, each in providers.items():
        platform = all_providers()[name].platform
        who = f"{name}, on {each['on']}," if each["on"] else name
        waiting = {"view": "deliveries", "medium": platform, "status": "pending"}
        failed = {**waiting, "status": "failed", "since": "2h"}
        since = f" since {moment(each['failing_since'])}" if each.get("failing_since") else ""
        reply = f"Its last reply: {(each.get('last_reply') or each['reason'] or '').rstrip('.')}."
        if each["state"] == "paused":
            # A quota or a balance is mended at the provider, and the next probe finds that out.
            is_a_setting = _SETTING.search(check := each.get("check") or "")
            restart = ", and restart" if is_a_setting else ""
            detail = f"{reply} Check {check}{restart}. What waits then goes out."
            summary = f"{who} has refused our {'settings' if is_a_setting else 'sends'}{since}."
            yield Trouble("failing", summary, detail, command("doctor"), waiting)
        elif since:
            detail = f"{reply} Sends are retried. Once it is back, queue those that gave up:"
            again = retry(medium=platform, since="1d")
            yield Trouble("failing", f"{who} has been failing{since}.", detail, again, waiting)
        elif each.get("advice") and not each["finds_dead_addresses"]:
            yield Trouble("warning", f"{who} refuses some sends.", each["warning"], None, failed)
        else:
            summary = f"{who} calls most addresses dead."
            remedy = for_dead_addresses(platform)
            undo = "and then:" if remedy else "and call restore_address for each."
            detail = f"{each['warning']}. If a setting is wrong, correct it, {undo}"
            yield Trouble("failing", summary, detail, remedy, failed)


def _of_daemons(status: Json) -> Iterator[Trouble]:
    others = [each for each in _alive(status) if not each["is_this_one"]]
    if status["state"] != "running":
        if any(each["state"] == "running" for each in others):
            yield Trouble("warning", "This daemon is drained.", None, command("resume"))
        else:
            summary = "Nothing is being sent: every daemon is drained."
            yield Trouble("failing", summary, None, command("resume"))
    for each in status["daemons"] or ():
        if each["state"] == "silent" and not each["is_this_one"]:
            summary = f"The daemon on {_name(each)}, has stopped answering."
            detail = f"It was last heard at {moment(each['heard_at'])}. Others take back its work."
            yield Trouble("warning", summary, detail)
    if differing := [
        each for each in others if each["catalog"] != status["catalog"]["fingerprint"]
    ]:
        detail = f"This one's differs from that of {'; '.join(map(_name, differing))}."
        detail += " On each that is stale:"
        yield Trouble("warning", "The daemons have different catalogs.", detail, command("reload"))


def _of_limits(limited: Iterable[Json]) -> Iterator[Trouble]:
    for each in limited:
        only = {key: each[key] for key in ("medium", "kind", "workspace") if each[key]}
        only["reason"] = HOURLY_LIMIT
        sends = counted(each["waiting"], f"{each['medium']} send")
        where = f" in the workspace {each['workspace']}" if each["workspace"] else ""
        addresses = counted(each["addresses"], "address", "addresses")
        summary = f"The hourly limit holds {sends} of {each['kind']}{where}, for {addresses}."
        setting = f"{all_platforms()[each['medium']].section}.hourly_limit"
        detail = f"They go as {setting} allows. If the application is in a loop, stop it, and then:"
        see = {"view": "deliveries", "status": "pending", **only}
        yield Trouble("warning", summary, detail, command("cancel", **only), see)


def _of_senders(held: Iterable[Json]) -> Iterator[Trouble]:
    for each in held:
        workspace, waiting = each["workspace"], each["waiting"]
        whose = f"the workspace {workspace}" if workspace else "an envelope"
        summary = f"The sender of {whose} is refused, and holds {counted(waiting, 'send')}."
        detail = f"{each['reason'].partition(': ')[2].rstrip('.')}. Have the provider verify it"
        see = {"view": "deliveries", "medium": each["medium"], "status": "pending"}
        if workspace:
            detail, see = f"{detail}, or use the default sender:", see | {"workspace": workspace}
            yield Trouble("warning", summary, detail, without_sender(workspace), see)
        else:
            yield Trouble("warning", summary, f"{detail}.", None, see)


def _of_accounts(status: Json) -> Iterator[Trouble]:
    """Only a warning, since it is for the workspace to mend, and stops nobody else's messages."""
    if not (accounts := status["accounts"]):
        return
    usable = {name for name, each in status["providers"].items() if each["state"] != "unconfigured"}
    served = {each.platform for name, each in all_providers().items() if name in usable}
    for each in accounts["holding"]:
        workspace, provider, medium = each["workspace"], each["provider"], each["medium"]
        summary = f"The {provider} account of the workspace {workspace} is {each['state']}, "
        summary += f"and holds {counted(each['waiting'], f'{medium} send')}."
        detail = f"{in_words(each['reason'] or '').rstrip('.')}. Have the workspace correct it"
        remedy = with_fallback(workspace, provider) if medium in served else None
        detail += ", or let your own account send in its place:" if remedy else "."
        see = {"view": "deliveries", "medium": medium, "status": "pending", "workspace": workspace}
        yield Trouble("warning", summary, detail, remedy, see)
    named = sum(each["waiting"] for each in accounts["holding"])
    if rest := sum(accounts["waiting"].values()) - named:
        summary = f"Other workspaces' accounts hold {counted(rest, 'more send')}."
        yield Trouble("warning", summary, see={"view": "accounts"})


def _of_queues(status: Json, explained: set[str]) -> Iterator[Trouble]:
    for name, queue in (status["backlog"] or {}).items():
        held = sum(each["waiting"] for each in status["held"] or () if each["medium"] == name)
        if name in explained or held >= _unsent(status, name):
            continue
        see = {"view": "events"} if name == "events" else {"view": "deliveries", "medium": name}
        nouns = ("event",) if name == "events" else (f"{name} send",)
        if (age := queue["oldest_retry_age"] or 0) > OLD_RETRY:
            summary = f"Retrying {counted(queue['retrying'], *nouns)}, for up to {duration(age)}."
            detail = f"For example: {in_words(queue['retry_error']).rstrip('.')}."
            yield Trouble("warning", summary, detail, see={**see, "status": "retrying"})
        elif (age := queue["oldest_age"] or 0) > OLD_BACKLOG:
            summary = f"Behind by {counted(queue['due'], *nouns)}, and by up to {duration(age)}."
            detail = "A broadcast does this for a while. If it lasts:"
            yield Trouble("warning", summary, detail, command("doctor"), {**see, "status": "due"})


def _of_batches(overdue_by: float) -> Iterator[Trouble]:
    if overdue_by > OLD_BACKLOG:
        summary = f"Batches and digests are late, by up to {duration(overdue_by)}."
        detail = "Many that fall due at once do this for a while. If it lasts:"
        yield Trouble("warning", summary, detail, command("doctor"), {"view": "waiting"})


def _of_failures(failures: Mapping[str, int], can_retry: Json) -> Iterator[Trouble]:
    sorts: Sequence[tuple[str, str, str, str]] = (
        ("events", "event", "failed", "its payload is empty or has been erased"),
        ("deliveries", "send", "given_up", "its address is suppressed"),
    )
    for view, noun, state, obstacle in sorts:
        if count := failures.get(view):
            summary = f"{counted(count, noun)} failed in the last hour."
            see = {"view": view, "status": state, "since": "1h"}
            if can_retry[view]:
                detail = "Correct the cause, and then:"
                yield Trouble("warning", summary, detail, retry(since="1h"), see)
            else:
                detail = (
                    f"As things stand, none can be tried again, for example because {obstacle}."
                )
                yield Trouble("warning", summary, detail, None, see)
