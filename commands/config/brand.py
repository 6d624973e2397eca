"""The `[brand]` section. Its keys are checked as `set_workspace` checks a workspace's."""

import re

from attrs import field, frozen

from storage import spellings
from supervision.settings import SettingError


def _is_one_line(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and not re.search(spellings.CONTROL_CHARACTER, text)


def _name(text: str | None) -> str | None:
    longest = spellings.LONGEST_BRAND_NAME
    if text is not None and not _is_one_line(text, longest):
        raise SettingError("name", f"must be one line of at most {longest} characters")
    return text


def _logo_url(text: str | None) -> str | None:
    if text is not None and not (
        _is_one_line(text, spellings.LONGEST_LINK) and re.fullmatch(spellings.LINK, text, re.I)
    ):
        raise SettingError("logo_url", 'must be a whole URL, such as "https://example.org/a.png"')
    return text


def _color(text: str | None) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(spellings.COLOR, text.lower()):
        raise SettingError("color", 'must be a colour in hex, such as "#2560e0"')
    return spellings.rewritten(text.lower(), spellings.COLOR_REWRITES)


@frozen(kw_only=True)
class BrandSettings:
    name: str | None = field(default=None, converter=_name)
    logo_url: str | None = field(default=None, converter=_logo_url)
    color: str | None = field(default=None, converter=_color)
