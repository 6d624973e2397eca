"""Reads the keys that make a kind's notifications fewer or later."""

from actors.rules.catalog.kinds import Throttle
from actors.rules.catalog.tables import DAY, Table
from actors.rules.policy.timing import Pacing
from actors.rules.templates.template import Template, template_at
from actors.rules.text.parts import KEY

PACING_KEYS = ("batch", "delay", "unless_read")
DEFAULT_WINDOW = 300
LONGEST_WAIT = 31 * DAY
# Each recipient's row lists the events that have passed.
HIGHEST_LIMIT = 1000


def parse_pacing(envelope: Table, *, is_inbox: bool) -> Pacing:
    is_zero = type(envelope.values.get("delay")) is int and envelope.values["delay"] == 0
    delay = 0 if is_zero else _wait(envelope, "delay") or 0
    unless_read = envelope.flag("unless_read")
    if (batch := _batch(envelope)) is None:
        return Pacing(delay=delay, unless_read=unless_read)

    batch.allow(("key", "window", "max_window", "leading"))
    window, max_window = _wait(batch, "window") or DEFAULT_WINDOW, _wait(batch, "max_window")
    for key in ("max_window", "leading"):
        if is_inbox and key in batch.values:
            batch.refuse(key, "is not for the inbox, whose first push goes at once; remove it")
    if max_window is not None and max_window < window:
        batch.refuse("max_window", f"must be at least the window, which is {window:g}")
    return Pacing(
        delay=delay,
        unless_read=unless_read,
        window=window,
        max_window=max_window,
        leading=batch.flag("leading"),
    )


def parse_batch_key(envelope: Table) -> Template | None:
    batch = _batch(envelope)
    return None if batch is None else _key(batch)


def parse_throttle(kind: Table) -> Throttle | None:
    if (table := kind.inline("throttle", "{ limit = 5, per = 3600 }")) is None:
        return None
    table.allow(("limit", "per", "key"))
    limit = table.get("limit", int, "a whole number")
    per = table.seconds("per", at_most=365 * DAY, in_words="a year")
    if limit is None or per is None:
        missing = "limit" if limit is None else "per"
        table.refuse(missing, "is required, as in throttle = { limit = 5, per = 3600 }")
    if not 1 <= limit <= HIGHEST_LIMIT:
        table.refuse("limit", f"must be from 1 to {HIGHEST_LIMIT}")
    return Throttle(limit, per, _key(table))


def _batch(envelope: Table) -> Table | None:
    return envelope.inline("batch", '{ key = "{{ issue }}", window = 300 }')


def _wait(table: Table, key: str) -> float | None:
    return table.seconds(key, at_most=LONGEST_WAIT, in_words="31 days")


def _key(table: Table) -> Template:
    source = table.get("key", str, 'a template in quotes, such as "{{ issue }}"')
    return template_at(table, "key", KEY, source or "")
