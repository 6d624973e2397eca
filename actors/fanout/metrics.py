"""Counts what fan-out has decided."""

import collections

from prometheus_client import Counter

from storage.pages import Page

EVENTS = Counter("tocsin_events", "Events whose fan-out has ended.", ["status"])
NOTIFICATIONS = Counter("tocsin_notifications", "Inbox rows written.")
SKIPS = Counter("tocsin_skips", "Recipients skipped, wholly or for one medium.", ["reason"])


def count_page(page: Page) -> None:
    NOTIFICATIONS.inc(len(page.inbox))
    reasons = collections.Counter(push_skip for _, _, push_skip in page.inbox)
    reasons.update(skip.reason for skip in page.skips)
    for reason, count in reasons.items():
        if reason is not None:
            SKIPS.labels(reason).inc(count)
    if page.progress is None:
        EVENTS.labels("done").inc()
