"""Where a daemon may send. Outside production, that is only where `outbound.only` says."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from attrs import frozen

from actors.rules.errors import quoted
from actors.rules.text.phrasing import some_of

PRODUCTION = "production"

_NUMBER = re.compile(r"\+[0-9*]+")
_HOST = re.compile(r"[a-z0-9*_.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*")


@frozen(kw_only=True)
class Fence:
    """Each sort of destination has its own patterns, so that a host's can match no address."""

    environment: str = PRODUCTION
    only: tuple[str, ...] = ()  # As they were written.
    emails: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()

    @classmethod
    def of(cls, environment: str, only: tuple[str, ...]) -> "Fence":
        """Raises `ValueError` for a pattern that could match nothing."""
        sorts: dict[str, list[str]] = {"emails": [], "numbers": [], "users": [], "hosts": []}
        for text in map(str.strip, only):
            for sort, pattern in [(each, "*") for each in sorts] if text == "*" else [_read(text)]:
                # Only * is a wildcard.
                sorts[sort].append(re.sub(r"[\[?]", r"[\g<0>]", pattern))
        patterns = {sort: tuple(each) for sort, each in sorts.items()}
        return cls(environment=environment, only=only, **patterns)

    @property
    def is_up(self) -> bool:
        return self.environment != PRODUCTION

    @property
    def in_words(self) -> str:
        """For one that is up."""
        where = f"Sends go only to {some_of(self.only)}" if self.only else "Nothing is sent"
        return f"This is {self.environment}, not production. {where}."

    def allows_address(self, address: str | None) -> bool:
        """An email address or a phone number, as its medium has normalised it."""
        return self._allows(
            self.emails if "@" in (address or "") else self.numbers, _lower(address)
        )

    def allows_user(self, user_id: str | None) -> bool:
        return self._allows(self.users, user_id)

    def allows_host(self, place: str | None) -> bool:
        """Takes a URL, or a host by itself."""
        try:
            host = urlsplit(place).hostname if place and "://" in place else place
            return self._allows(self.hosts, host and _in_ascii(host))
        except ValueError:
            return not self.is_up

    def _allows(self, patterns: Iterable[str], text: str | None) -> bool:
        return not self.is_up or any(text and fnmatchcase(text, each) for each in patterns)


def _read(text: str) -> tuple[str, str]:
    """Its sort, and the pattern in the form in which such destinations are compared."""
    if text.startswith("user:") and (user := text.removeprefix("user:").strip()):
        return "users", user
    mailbox, at, domain = text.rpartition("@")
    try:
        host = _in_ascii(domain)
    except UnicodeError:
        host = ""
    if at and mailbox and not re.search(r"[\s/:<,]", mailbox) and _HOST.fullmatch(host):
        return "emails", f"{mailbox.lower()}@{host}"
    if _NUMBER.fullmatch(number := re.sub(r"[\s().-]", "", text)):
        return "numbers", number
    if not at and _HOST.fullmatch(host) and not host.replace("-", "").isdigit():
        return "hosts", host
    raise ValueError(
        f'{quoted(text)} is not like "*@example.org", "+14155550100", "user:qa-*", '
        'or "hooks.example.org" with no scheme, port or path'
    )


def _in_ascii(host: str) -> str:
    labels = host.lower().strip("[]").removesuffix(".").split(".")
    return ".".join(each if each.isascii() else each.encode("idna").decode() for each in labels)


def _lower(text: str | None) -> str | None:
    return text and text.lower()
