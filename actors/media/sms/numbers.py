"""Which phone numbers can be texted, and the hash by which they are remembered."""

import re
from uuid import UUID

from actors.rules.caching import MEGABYTE, cached
from storage.spellings import DIGIT_REWRITES, LONGEST_NUMBER, NUMBER_REWRITES, rewritten, short_hash

_INTERNATIONAL = re.compile(r"\+[1-9][0-9]{5,15}")


def normalise_number(text: str | None) -> str | None:
    """The number in E.164, or None if it is not international or has an impossible length.

    Whether it has been given out is Twilio's to say: a list of ranges here would go stale.
    """
    return _e164(text) if text and len(text) <= LONGEST_NUMBER else None


def hash_of_number(number: str) -> UUID:
    return short_hash(f"sms:{number}")


def hash_of_typed(text: str) -> UUID | None:
    return hash_of_number(number) if (number := normalise_number(text)) else None


@cached(MEGABYTE)
def _e164(text: str) -> str | None:
    import phonenumbers  # Its tables are loaded only where someone is texted.

    number = rewritten(text if text.isascii() else rewritten(text, DIGIT_REWRITES), NUMBER_REWRITES)
    if not _INTERNATIONAL.fullmatch(number):
        return None
    try:
        parsed = phonenumbers.parse(number)
    except phonenumbers.NumberParseException:
        return None
    length = phonenumbers.is_possible_number_with_reason(parsed)
    # The library only judges. If it also mended the number, SQL could not find it to erase it.
    is_unchanged = number == phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
    return number if is_unchanged and length == phonenumbers.ValidationResult.IS_POSSIBLE else None
