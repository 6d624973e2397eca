"""Whether a message to an address would repeat another. No I/O.

An address gets an event, or a dedup key, once. Users who share one, such as a family's mailbox,
each get their own message, unless it would say the same as another's.
"""

from collections.abc import Sequence

from attrs import evolve

from storage.fanout.pages import variant_of
from storage.records import Content, EarlierSend


def repeated(
    user_id: str | None, content: Content, earlier: Sequence[EarlierSend]
) -> list[EarlierSend]:
    """Those of the address's earlier sends that stand for this one, the user's own first."""
    variants = {
        locale: variant_of(evolve(content, locale=locale))
        for locale in {each.locale for each in earlier}
    }
    found = [
        each
        for each in earlier
        if user_id is None
        or each.user_id in (user_id, None)
        or each.variant == variants[each.locale]
    ]
    return sorted(found, key=lambda each: each.user_id != user_id)


def text_of(content: Content) -> tuple[str | None, ...]:
    """Without its locale, which by itself changes only the words around the text."""
    return content.title, content.body, content.url, content.html, content.extras
