"""Contacts: the addresses that users have for media other than email and SMS."""

import json
from collections.abc import Awaitable, Callable, Iterator
from uuid import UUID

from attrs import frozen

from actors.rules.text.phrasing import moment
from storage.records import Json, Recipient
from storage.spellings import Rewrites, short_hash

# Given a link's token, returns the URL at which the user connects their account.
Linker = Callable[[str], Awaitable[str]]


class LinkUnavailable(Exception):
    """A `Linker`'s provider did not answer, or refused us."""


@frozen(kw_only=True)
class ContactForm:
    """The addresses that `set_contact` takes for a medium, which users know as `label`.

    PostgreSQL applies `rewrites` to what was typed, and refuses a result that does not match
    `pattern`. Its error says that the address must be `in_words`.
    """

    label: str
    pattern: str
    in_words: str
    rewrites: Rewrites = ()


def contact_of(who: Recipient, medium: str) -> str | None:
    return json.loads(who.contacts).get(medium) if who.contacts else None


def contact_hash(medium: str, address: str) -> UUID:
    """As the SQL function of this name gives."""
    return short_hash(f"{medium}:{address}")


def contact_notes(user: Json, medium: str) -> Iterator[tuple[bool, str]]:
    for each in user["contacts"]:
        if each["medium"] == medium:
            address = each["address"]
            if each["workspace"]:
                address += f" in the workspace {each['workspace']}"
            if each["active"]:
                yield False, f"{medium} goes to {address}"
            else:
                since, why = moment(each["deactivated_at"]), each["deactivated_reason"]
                yield True, f"{medium} to {address} has been inactive since {since}: {why}"
