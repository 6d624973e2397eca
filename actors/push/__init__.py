"""Pushes to browsers, Android and iOS."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actors.push.courier import PushCourier

__all__ = ["PushCourier"]


def __getattr__(name: str) -> object:
    # Every command imports the settings in here, and pywebpush takes half a second to load.
    if name == "PushCourier":
        from actors.push.courier import PushCourier

        return PushCourier
    raise AttributeError(name)
