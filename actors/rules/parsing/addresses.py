"""Which email addresses can be mailed, and the hash by which they are remembered."""

import re
from uuid import UUID

from email_validator import EmailNotValidError, validate_email

from actors.rules.caching import MEGABYTE, cached
from storage.spellings import ADDRESS_REWRITES, rewritten, short_hash

LONGEST_ADDRESS = 254
LONGEST_LOCAL_PART = 64
# Nearly every address starts like this, which leaves only its domain to check.
PLAIN_LOCAL_PART = re.compile(r"[A-Za-z0-9_+-]+(?:\.[A-Za-z0-9_+-]+)*")
_NEEDS_NO_REWRITE = re.compile(r"[A-Za-z0-9_+.@-]*")
# Names that only a mail server on the same network can reach.
_PRIVATE_DOMAIN = re.compile(r"(?:\.local|(?<![^.@])home\.arpa)$", re.IGNORECASE)


def normalise_address(text: str | None) -> str | None:
    """The address with its domain in lower-case ASCII, or None if it cannot be mailed."""
    address = text or ""
    if not _NEEDS_NO_REWRITE.fullmatch(address):
        address = rewritten(address, ADDRESS_REWRITES)
    if len(address) > LONGEST_ADDRESS:
        return None
    local, _, domain = address.rpartition("@")
    mailbox = local if PLAIN_LOCAL_PART.fullmatch(local) else _unusual_local_part(local)
    host = _ascii_domain(domain)
    if mailbox is None or host is None:
        return None
    address = f"{mailbox}@{host}"
    if len(mailbox.encode()) > LONGEST_LOCAL_PART or len(address.encode()) > LONGEST_ADDRESS:
        return None
    return address


def is_private(address: str) -> bool:
    return _PRIVATE_DOMAIN.search(address) is not None


def address_hash(address: str) -> UUID:
    """Stands for a normalised address in suppressions and unsubscribes, which outlive users."""
    return short_hash(address.lower())


def hash_if_usable(text: str) -> UUID | None:
    return address_hash(address) if (address := normalise_address(text)) else None


def _unusual_local_part(local: str) -> str | None:
    if "=?" in local:  # Mail software decodes what follows, and finds another address there.
        return None
    try:
        return validate_email(f"{local}@example.org", check_deliverability=False).local_part
    except EmailNotValidError:
        return None


@cached(2 * MEGABYTE)
def _ascii_domain(domain: str) -> str | None:
    if is_private(domain):  # The library refuses these, so it sees another.
        stand_in = _ascii_domain(f"{domain}.test")
        return stand_in and stand_in.removesuffix(".test")
    try:
        checked = validate_email(f"a@{domain}", check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return None
    return checked.ascii_domain
