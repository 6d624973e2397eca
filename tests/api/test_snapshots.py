from hypothesis import given
from hypothesis import strategies as st

from storage.api.snapshots import MOST_OPEN_IN_CURSOR, Snapshot

XIDS = range(3, 90)


def snapshot_seeing(ended):
    xmax = max(ended, default=XIDS.start - 1) + 1
    return Snapshot(xmax, frozenset(range(XIDS.start, xmax)) - ended, 1_800_000_000)


def seen_by(snapshot):
    return set(filter(snapshot.sees, XIDS))


endings = st.sets(st.sampled_from(XIDS), min_size=1)


@given(endings)
def test_a_cursor_is_short_and_never_sees_more_than_its_snapshot(ended):
    snapshot = snapshot_seeing(ended)
    read_back = Snapshot.from_cursor(snapshot.cursor)
    assert len(snapshot.cursor) < 128
    assert seen_by(read_back) <= ended
    if len(snapshot.open) <= MOST_OPEN_IN_CURSOR:
        assert read_back == snapshot


@given(endings, endings)
def test_each_step_towards_a_later_snapshot_adds_one_transaction(before, since):
    position, later = snapshot_seeing(before), snapshot_seeing(before | since)
    for xid in sorted(since - before):
        position = position.towards(later, xid)
        assert seen_by(position) == before | {each for each in since if each <= xid}


@given(st.text("0123456789abcdef.-x", max_size=40))
def test_any_text_is_a_sound_snapshot_or_none(text):
    if snapshot := Snapshot.from_cursor(text):
        assert all(0 <= xid < snapshot.xmax < 2**63 for xid in snapshot.open)
