"""The sample users. Each has settings that make the same message end differently."""

from datetime import datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from attrs import field, frozen

CHANNEL = "launch"
NIGHT = {"start": "22:00", "end": "07:00", "mode": "hold"}

# Never more than five hours apart, so the night has just begun in one of them.
_ZONES = (
    "Pacific/Honolulu",
    "America/Los_Angeles",
    "America/New_York",
    "America/Sao_Paulo",
    "Europe/Lisbon",
    "Africa/Nairobi",
    "Asia/Kolkata",
    "Asia/Tokyo",
    "Pacific/Auckland",
)


@frozen
class Person:
    id: str
    name: str
    platform: Literal["web", "android", "ios"]
    level: str = "all"
    preferences: dict[str, Any] = field(factory=dict)
    is_asleep: bool = False
    contact: Literal["slack", "telegram", "whatsapp"] | None = None

    @property
    def email(self) -> str:
        return f"{self.id}@example.org"


PEOPLE = {
    person.id: person
    for person in (
        Person("ada", "Ada", "web", contact="whatsapp"),
        Person("ben", "Ben", "android", level="mentions", contact="telegram"),
        Person(
            "cleo",
            "Cleo",
            "ios",
            preferences={"highlight_words": ["deploy"], "categories": {"reactions": False}},
            contact="slack",
        ),
        Person("dara", "Dara", "web", is_asleep=True),
    )
}


def zone_at_night(now: datetime) -> str:
    """The time zone in which 22:00 passed most recently."""

    def since_bedtime(zone: str) -> tuple[int, int]:
        shifted = now.astimezone(ZoneInfo(zone)) + timedelta(hours=2)
        return shifted.hour, shifted.minute

    return min(_ZONES, key=since_bedtime)
