"""The `[outbound]` section, and the limits that each medium gives its pipeline."""

from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from attrs import frozen

from supervision.settings import positive


@frozen(kw_only=True)
class OutboundSettings:
    timeout: float = positive(15, at_most=600)
    ca_file: Path | None = None
    allow_networks: tuple[IPv4Network | IPv6Network, ...] = ()


@frozen(kw_only=True)
class PipelineLimits:
    concurrency: int
    lane_concurrency: int
    batch_size: int
    max_attempts: int
    retry_base: float
    retry_cap: float
