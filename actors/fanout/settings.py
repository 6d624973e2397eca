"""The `[fanout]` section."""

from typing import Literal

from attrs import frozen

from supervision.settings import positive


@frozen(kw_only=True)
class FanoutSettings:
    page_size: int = positive(1000, at_most=10_000)
    # Events that page at once. Those that fit one small page have room of their own.
    concurrency: int = positive(4, at_most=64)
    reactions: Literal["channel", "author"] = "channel"
    group_timeout: float = positive(10, at_most=600)
