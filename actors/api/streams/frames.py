"""Writes a user's news as server-sent events, each with the cursor that resumes after it."""

from collections.abc import Iterator

from attrs import frozen

from actors.api.rows import around_text
from storage.api.inbox import Change, News, Text
from storage.api.snapshots import Snapshot

# Changes are kept for 24 hours from the start of their transaction, which may have been long.
OLDEST_CURSOR = 23 * 3600
_EXPIRED = Snapshot(0, frozenset(), 0)


@frozen
class Frame:
    """An event. A notification's text goes between its two halves."""

    before: str
    text: Text | None = None
    after: str = ""


class Frames:
    """One stream's position."""

    def __init__(self, workspace: str | None) -> None:
        self._workspace = workspace
        self._seen = _EXPIRED

    def opening(self, last_event_id: str, news: News) -> Iterator[Frame]:
        """`ready`, and then what was missed. `news` is since `last_event_id`, if that is valid."""
        now, unread = news.snapshot, news.unread[self._workspace]
        since = Snapshot.from_cursor(last_event_id) if last_event_id else now
        oldest = max(now.taken_at - OLDEST_CURSOR, news.restored_at)
        if since is None or since.xmax > now.xmax or since.taken_at < oldest:
            yield _count("ready", _EXPIRED, unread)
            yield _count("reset", now, unread)
        else:
            self._seen = since
            is_behind = news.overflowed or self._unseen(news)
            yield _count("ready", since if is_behind else now, unread)
            yield from self.following(news)
        self._seen = now

    def following(self, news: News) -> Iterator[Frame]:
        unread = news.unread[self._workspace]
        if news.overflowed:
            yield _count("reset", news.snapshot, unread)
        changes = self._unseen(news)
        for change, upcoming in zip(changes, [*changes[1:], None], strict=False):
            if upcoming is None:
                self._seen = news.snapshot
            elif upcoming.xid != change.xid:
                # A cursor names whole transactions, so it moves at the last row of each.
                self._seen = self._seen.towards(news.snapshot, change.xid)
            heading = _heading(change.name, self._seen)
            data = f'{change.fields.removesuffix("}")},"unread":{unread}}}\n\n'
            if change.text:
                before, after = around_text(data)
                yield Frame(heading + before, change.text, after)
            else:
                yield Frame(heading + data)

    def _unseen(self, news: News) -> list[Change]:
        """A row that was written and then edited comes once, since both give its present text."""
        changes, events = [], set()
        for change in news.changes:
            if self._seen.sees(change.xid):
                continue
            if text := change.text:
                if text.event_id in events or self._workspace not in (None, change.workspace):
                    continue
                events.add(text.event_id)
            elif change.workspace != self._workspace:
                continue
            changes.append(change)
        return changes


def _count(name: str, position: Snapshot, unread: int) -> Frame:
    return Frame(f'{_heading(name, position)}{{"unread":{unread}}}\n\n')


def _heading(name: str, position: Snapshot) -> str:
    return f"id: {position.cursor}\nevent: {name}\ndata: "
