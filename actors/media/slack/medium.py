"""Slack: each inbox row goes to its user as a direct message, usually by their workspace's app."""

from typing import ClassVar

from attrs import evolve, frozen

from actors.media.contacts import ContactForm
from actors.media.messengers.medium import Messenger, MessengerSettings
from actors.media.slack.provider import NO_MEMBER, SlackAccount, SlackApi
from actors.media.webhooks.posts.slack import LONGEST_HEADER, LONGEST_SECTION
from actors.media.webhooks.posts.text import Post, fit


@frozen(kw_only=True, slots=False)
class SlackSettings(MessengerSettings, SlackAccount):
    pass


class Slack(Messenger):
    name = section = "slack"
    settings_type = SlackSettings
    platforms: ClassVar = {"slack": "Slack"}
    providers = (SlackApi,)
    contact = ContactForm(
        label="Slack",
        pattern=r"[UW][A-Z0-9]{2,30}|[^\s@<>,;]+@[^\s@<>,;]+\.[^\s@<>,;]+",
        in_words="a member id such as U012AB3CD, or an email address",
        # An id may have been copied from a mention.
        rewrites=((r"^<?@([UW][A-Z0-9]+)(?:\|[^>]*)?>?$", r"\1"),),
    )
    revivable = NO_MEMBER

    @classmethod
    def as_shown(cls, post: Post) -> Post:
        title, body = fit(post.title, LONGEST_HEADER), fit(post.body, LONGEST_SECTION)
        return evolve(post, title=title, body=body)
