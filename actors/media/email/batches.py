"""Which events may share an email, and what that email takes from each of them. No I/O."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from actors.media.email.envelope.extras import Extras
from actors.media.email.envelope.files import MOST_FILES, Attachment
from storage.batches.records import Item
from storage.records import Content


def parts_of(items: Sequence[Item]) -> list[list[Item]]:
    """Events share an email if their sender, `reply_to` and copies agree, while its files fit.

    An email holds one invitation, so they must also be about the same meeting, or none.
    """
    parts: list[list[Item]] = []
    filling: dict[object, tuple[list[Item], set[tuple[str, str]]]] = {}
    for item in items:
        extras = Extras.read(item.extras)
        uid = extras.invitation and extras.invitation.uid
        heading = extras.sender, extras.reply_to, _folded(extras.cc), _folded(extras.bcc), uid
        files = set(map(_identity, extras.attachments))
        if heading not in filling or len(filling[heading][1] | files) > MOST_FILES:
            parts.append([])
            filling[heading] = parts[-1], set()
        filling[heading][0].append(item)
        filling[heading][1].update(files)
    return parts


def with_members(content: Content, items: Sequence[Item]) -> Content:
    """Gives a batch's text, which has the extras of its newest event, every member's files."""
    extras, members = Extras.of(content), [Extras.read(item.extras) for item in items]
    files = [
        file.of_event(item.event_id)
        for item, own in zip([*items, items[-1]], [*members, extras], strict=True)
        for file in own.attachments
    ]
    # A catalog that has changed since must not copy someone on events that did not name them.
    copied = frozenset.intersection(*(_folded(each.copies) for each in members))
    merged = evolve(
        extras,
        invitation=members[-1].invitation,  # As fan-out noted it.
        attachments=list({_identity(file): file for file in files}.values()),
        cc=[each for each in extras.cc if each.casefold() in copied],
        bcc=[each for each in extras.bcc if each.casefold() in copied],
    )
    return evolve(content, extras=merged.as_json())


def older_half(files: Sequence[Attachment]) -> list[int]:
    """The events to take out of an email whose files are too large. Empty if one has them all."""
    events = sorted({file.event_id for file in files})
    return events[: len(events) // 2]


def _identity(file: Attachment) -> tuple[str, str]:
    """A `cid:` can mean only one file, so the newest with that id is kept."""
    return ("", file.content_id) if file.content_id else (file.filename, file.key)


def _folded(addresses: Iterable[str]) -> frozenset[str]:
    return frozenset(each.casefold() for each in addresses)
