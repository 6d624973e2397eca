"""Shades of a brand's colour that stay readable, whichever colour it is."""

from typing import NamedTuple

from actors.rules.caching import MEGABYTE, cached

DEFAULT = "#2560e0"
WHITE, INK, NIGHT = "#ffffff", "#1c2026", "#1e2126"
# What the Web Content Accessibility Guidelines ask of ordinary text.
READABLE = 4.5


class Palette(NamedTuple):
    button: str
    button_text: str
    link: str
    dark_link: str


@cached(MEGABYTE)
def palette(color: str | None) -> Palette:
    """`color` is like `#2560e0`."""
    color = color or DEFAULT
    text = WHITE if contrast(WHITE, color) >= READABLE else "#000000"
    return Palette(color, text, _readable(color, WHITE, INK), _readable(color, NIGHT, WHITE))


def contrast(one: str, other: str) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _readable(color: str, background: str, towards: str) -> str:
    pairs = list(zip(_channels(color), _channels(towards), strict=True))
    shades = ("#" + bytes(a + (b - a) * step // 10 for a, b in pairs).hex() for step in range(11))
    return next(shade for shade in shades if contrast(shade, background) >= READABLE)


def _luminance(color: str) -> float:
    levels = (channel / 255 for channel in _channels(color))
    red, green, blue = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in levels)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _channels(color: str) -> bytes:
    return bytes.fromhex(color.removeprefix("#"))
