"""What becomes of each due batch once its members have been checked. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from attrs import define, field

from actors.batches.checking import Checked, items_of, size_of
from actors.media.configured import Media
from actors.rules.policy.gate import Reason
from actors.rules.policy.timing import CADENCES, next_digest
from storage.batches.joining import Opening
from storage.batches.records import Arrival, BatchKey, Group, Purpose, State, Terms
from storage.batches.releasing import PutOff, Release, Sent

_INSTANT = timedelta(microseconds=1)


@define
class Decisions:
    media: Media
    release: Release = field(factory=Release)
    reopened: list[Opening] = field(factory=list)
    moving: dict[Arrival, list[str]] = field(factory=lambda: defaultdict(list))

    def decide(self, checked: Checked) -> None:
        batch, now = checked.batch, checked.gate.now
        self.release.removed += checked.removals(checked.dropped)
        groups = checked.wanted
        if (stale_at := self._stale_at(checked, groups)) and stale_at <= now:
            stale = [(group, Reason.EXPIRED) for group in groups if group.can_go_stale]
            self.release.removed += checked.removals(stale)
            groups = [group for group in groups if not group.can_go_stale]
        medium = self.media[batch.key.medium]
        if reason := medium.unreachable(checked.who, batch.address, checked.settings):
            self.release.removed += checked.removals((group, reason) for group in groups)
            groups = []

        ready_at, hold = batch.ready_at, checked.gate.held(checked.who, checked.wants)
        if batch.key.purpose is Purpose.DIGEST and groups:
            times = [_digest_time(checked, group) for group in groups]
            ready_at = min(times)
            if ready_at > now:  # The user has chosen another time since.
                return self._put_off(checked, groups, ready_at, ready_at, None)
            if hold is None:  # Weekly items stay behind when only the daily ones are due.
                groups = [
                    group
                    for group, at in zip(groups, times, strict=True)
                    if at <= now or not self._moves(checked, group)
                ]
        else:
            groups = [group for group in groups if not self._moves(checked, group)]

        if not groups:
            return self.release.discarded.append(batch.id)
        if hold:
            return self._put_off(checked, groups, ready_at, *hold)
        return self._send(checked, groups, ready_at)

    def _stale_at(self, checked: Checked, groups: Sequence[Group]) -> datetime | None:
        """None if all have an `expires_after`. An event that joined it overdue makes it fresh."""
        batch = checked.batch
        if batch.due_at is None or not any(group.can_go_stale for group in groups):
            return None
        ready_at = max(batch.due_at, *(group.newest_at for group in groups))
        due = checked.gate.due(checked.who, checked.wants, ready_at)
        return self.media[batch.key.medium].limits.stale_at(due)

    def _moves(self, checked: Checked, group: Group) -> bool:
        """Passes members on to the digest or the summary that would take them if they came now."""
        batch = checked.batch
        medium = self.media[batch.key.medium]
        place = medium.gathering(checked.who, checked.wants, checked.gate, group.category)
        if place is None:
            return False
        if batch.key.envelope and any(medium.goes_alone(item.extras) for item in group.items):
            return False
        purpose, terms = place
        if purpose is Purpose.QUIET_HOURS and batch.key.purpose is purpose:  # It is there already.
            return False
        key = BatchKey(medium.name, purpose, batch.key.workspace)
        self.release.removed += checked.removals([(group, None)])
        for member in group.members:
            self.moving[Arrival(key, terms, member, batch.address)].append(batch.recipient)
        return True

    def _put_off(
        self,
        checked: Checked,
        groups: Sequence[Group],
        ready_at: datetime | None,
        due_at: datetime,
        held_by: str | None,
    ) -> None:
        self.release.put_off.append(
            PutOff(checked.batch.id, ready_at, due_at, held_by, size_of(groups))
        )

    def _send(self, checked: Checked, groups: Sequence[Group], ready_at: datetime | None) -> None:
        batch = checked.batch
        destination = self.media[batch.key.medium].destination_of(checked.who, batch.address)
        if stale_at := self._stale_at(checked, groups):  # A message lasts while any member does.
            members = (member for group in groups for member in group.members)
            stale_at = max(member.expires_at or stale_at for member in members)
        self.release.sent.append(
            Sent(batch.id, size_of(groups), ready_at, items_of(groups), stale_at, *destination)
        )
        if batch.reopens_for:
            end = checked.gate.now + timedelta(seconds=batch.reopens_for)
            terms = Terms(batch.priority, batch.unless_read, reopens_for=batch.reopens_for)
            self.reopened.append(Opening([batch.recipient], batch.key, terms, State(end, end), []))


def _digest_time(checked: Checked, group: Group) -> datetime:
    """By the preferences as they are now. A time that passed during downtime still counts."""
    batch, wants, gate = checked.batch, checked.wants, checked.gate
    since = min(gate.now, (batch.ready_at or gate.now) - _INSTANT)
    cell = gate.cell(wants, group.category, batch.key.medium)
    # What has left the digest since it came goes with the next daily one.
    cadence = cell if isinstance(cell, str) else CADENCES[0]
    return next_digest(cadence, wants.digest, checked.who.timezone, since, batch.last_digest)
