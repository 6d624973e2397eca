"""Counts what fan-out has decided."""

import collections

from prometheus_client import Counter

from storage.fanout.pages import Page

EVENTS = Counter("tocsin_events", "Events whose fan-out has ended.", ["status"])
NOTIFICATIONS = Counter("tocsin_notifications", "Inbox rows written.")
SKIPS = Counter("tocsin_skips", "Recipients skipped, wholly or for one medium.", ["reason"])


def count_page(page: Page) -> None:
    NOTIFICATIONS.inc(page.inserted)
    reasons = collections.Counter(skip.reason for skip in page.skips)
    for (_, push_skip), users in page.inbox.items():
        if push_skip is not None:
            reasons[push_skip] += len(users)
    reasons.update(filter(None, (reader.kept_on_row for reader in page.readers.values())))
    for reason, count in reasons.items():
        SKIPS.labels(reason).inc(count)
    if page.progress is None:
        EVENTS.labels("done").inc()
