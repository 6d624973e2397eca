"""Routes chat events: mentions first, then everyone else who should hear."""

from attrs import frozen

from actors.rules.catalog.envelopes import Users
from actors.rules.chat.highlights import Highlighter
from actors.rules.chat.mentions import Mentions
from actors.rules.errors import PlanError, describe, quoted
from actors.rules.localization.wording import Wording
from actors.rules.parsing.ids import as_id, as_ids
from actors.rules.policy.preferences import preferences_of
from actors.rules.routes import Audience, Members, Round, Route
from actors.rules.text.parts import TITLE, URL
from storage.records import Content, Context, Json, Original, Recipient

# Each type's category, and its title's entry in the wording.
TYPES = {
    "channel_message": ("messages", "message"),
    "dm_message": ("messages", "message"),
    "thread_reply": ("messages", "thread_reply"),
    "mention": ("mentions", "mention"),
    "keyword": ("mentions", "keyword"),
    "reaction": ("reactions", "reaction"),
}
LONGEST_NAME = 200
NOBODY = Mentions()


@frozen(kw_only=True)
class ChatOptions:
    wording: Wording
    reactions_to_author_only: bool
    everyone_words: frozenset[str]
    is_markdown: bool


@frozen
class Reading:
    """What was found in a message's text."""

    mentions: Mentions
    plain_body: str | None = None


def categories_of(kind: str) -> list[str]:
    """Those that a chat event's notifications may be in."""
    own = [TYPES[kind][0]] if kind in TYPES else []
    return own if kind == "reaction" else [*own, "mentions"]


def check_context(kind: str, payload: Json, context: Context) -> None:
    """Raises `PlanError` for an event that belongs to no channel."""
    if context.channel is None:
        named = str(payload["parent_id" if kind == "thread_reply" else "message_id"])
        fix = "" if kind == "message_edited" else "; give its 'channel'"
        raise PlanError(f"unknown message {quoted(named)}{fix}")
    if not context.channel_exists:
        raise PlanError(f"unknown channel {quoted(context.channel)}; make it with set_channel")


def chat_route(
    kind: str, payload: Json, context: Context, reading: Reading, options: ChatOptions
) -> Route:
    mentions = reading.mentions
    voice = _Voice(kind, payload, context, options, reading.plain_body, fallback_url=None)
    rounds = voice.mention_rounds(mentions, already=NOBODY)
    if not mentions.everyone:
        audience = _audience(kind, payload, context, options)
        rounds += (Round(audience, voice.ordinary, excluded=mentions.ids),)
    return _route(rounds, context, mentions, voice.post(context.settings.locale))


def edit_route(
    payload: Json,
    context: Context,
    reading: Reading,
    original: Original | None,
    options: ChatOptions,
) -> Route:
    """Reaches only the newly mentioned. A message that is still to go out will reach its own."""
    mentions, url = reading.mentions, original.url if original else None
    voice = _Voice("message_edited", payload, context, options, reading.plain_body, url)
    if original is None or not original.is_delivered:
        return _route((), context, mentions)
    rounds = voice.mention_rounds(mentions, already=Mentions.from_json(original.mentions))
    return _route(rounds, context, mentions)


def _route(
    rounds: tuple[Round, ...], context: Context, mentions: Mentions, post: Content | None = None
) -> Route:
    return Route(
        rounds=rounds,
        channel=context.channel,
        workspace=context.workspace,
        sender=context.sender,
        mentions=None if mentions == NOBODY else mentions,
        post=post,
        is_chat=True,
    )


def _audience(kind: str, payload: Json, context: Context, options: ChatOptions) -> Audience:
    author = context.parent_sender
    if kind == "thread_reply":
        given = payload.get("participants")
        named = () if given is None else as_ids(given, "'participants'")
        return Users(tuple({*filter(None, [author]), *context.repliers, *named}))
    if kind == "reaction" and options.reactions_to_author_only:
        if author is None and payload.get("message_sender") is None:
            raise PlanError("the message's author is unknown; give 'message_sender'")
        return Users((author or as_id(payload["message_sender"], "'message_sender'"),))
    return Members()


class _Voice:
    """Words one event, once for each type and locale."""

    def __init__(
        self,
        kind: str,
        payload: Json,
        context: Context,
        options: ChatOptions,
        plain_body: str | None,
        fallback_url: str | None,
    ) -> None:
        url, data = payload.get("url"), payload.get("data")
        if url is not None and not isinstance(url, str):
            raise PlanError(f"'url' must be text, not {describe(url)}")
        if data is not None and not isinstance(data, dict):
            raise PlanError(f"'data' must be an object, not {describe(data)}")
        URL.check_length(len(url or ""), "'url'")
        self._kind = kind
        self._is_public = context.channel_name is not None
        self._url = url or fallback_url
        self._body = "" if kind == "reaction" else payload["text"]
        self._plain_body = plain_body
        self._wording = options.wording
        self._channel = None if kind == "dm_message" else _short(context.channel_name).lstrip("#")
        self._names = {
            "sender": _short(context.sender_name or context.sender),
            "reaction": _short(str(payload.get("reaction", ""))),
        }
        self._highlighter = Highlighter(self._body)
        self._contents: dict[tuple[str, str | None], Content] = {}

    def mention_rounds(self, mentions: Mentions, already: Mentions) -> tuple[Round, ...]:
        if already.everyone:
            return ()
        named = mentions.ids - already.ids
        rounds = [Round(Users(tuple(named)), self.mention)] if named else []
        if mentions.everyone:
            rounds.append(Round(Members(), self.mention, excluded=named | already.ids))
        return tuple(rounds)

    def mention(self, recipient: Recipient) -> Content:
        return self._content("mention", recipient.locale)

    def ordinary(self, recipient: Recipient) -> Content:
        if self._kind == "channel_message":
            highlights = preferences_of(recipient).highlights
            if highlights and self._highlighter.finds_any(highlights):
                return self._content("keyword", recipient.locale)
        return self._content(self._kind, recipient.locale)

    def post(self, locale: str | None) -> Content | None:
        """For a room. A direct conversation, which has no name, is never posted."""
        is_message = self._kind in ("channel_message", "thread_reply")
        return self._content(self._kind, locale) if is_message and self._is_public else None

    def _content(self, type_: str, locale: str | None) -> Content:
        if (content := self._contents.get((type_, locale))) is None:
            words = self._wording.words(locale)
            category, entry = TYPES[type_]
            title = words.say(entry, **self._names)
            if self._channel:
                title = words.say("in_channel", title=title, channel=self._channel)
            content = Content(
                type_,
                category,
                title,
                self._body,
                self._url,
                locale=words.language,
                plain_body=self._plain_body,
            )
            self._contents[type_, locale] = content
        return content


def _short(name: str | None) -> str:
    return TITLE.clean((name or "")[:LONGEST_NAME])
