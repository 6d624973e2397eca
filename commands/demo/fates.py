"""What became of an event for each person, where it did not simply arrive."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from actors.rules.policy.gate import Reason
from storage.records import INBOX, Json

NOT_IN_AUDIENCE = "not_in_audience"


class Fate(NamedTuple):
    """`medium` is `INBOX` for the whole notification. `why` is a reason, or a wait's purpose."""

    user_id: str
    medium: str
    state: Literal["skipped", "held", "dropped", "sent"]
    why: str


def way_of(platform: str) -> str:
    return "push" if platform in ("web", "android", "ios") else platform


def fates_of(who: Json, before: Collection[Fate]) -> list[Fate]:
    """`who` is a recipient in `explain`'s report. Each medium has one fate, its latest."""
    held = {each.medium: each for each in before if each.user_id == who["user_id"]}
    held = {medium: each for medium, each in held.items() if each.state in ("held", "dropped")}
    return list({each.medium: each for each in _steps(who, held)}.values())


def retracted(fate: Fate) -> Fate:
    return fate._replace(state="dropped", why="retracted") if fate.state == "held" else fate


def _steps(who: Json, held: dict[str, Fate]) -> Iterator[Fate]:
    user = who["user_id"]
    if who["reason"]:
        yield Fate(user, INBOX, "skipped", who["reason"])
    for stop in who["stopped"]:
        # A digest is among what waits, and it is no news that most people have no WhatsApp.
        if stop["reason"] not in (Reason.IN_DIGEST, Reason.INVALID_ADDRESS):
            medium = stop["medium"]
            yield Fate(user, medium, "dropped" if medium in held else "skipped", stop["reason"])
    for wait in who["held"]:
        yield Fate(user, wait["medium"], "held", wait["held_by"] or wait["purpose"])
    for send in (each for each in who["deliveries"] if not each["revises"]):
        medium = way_of(send["medium"])
        if send["state"] in ("cancelled", "failed"):
            yield Fate(user, medium, "dropped", send["error"])
        elif send["state"] == "scheduled" and send["error"] != "paced":
            yield Fate(user, medium, "held", send["error"] or "scheduled")
        elif send["state"] == "sent" and send["batch"]:
            yield Fate(user, medium, "sent", send["batch"]["purpose"])
        elif send["state"] != "sent" and medium in held:  # On its way.
            yield held[medium]
