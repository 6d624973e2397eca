"""The real `tocsin`, in which the code that builds messages raises, as after a bad upgrade.

    daemon = await daemons.start(program=BROKEN, env={"BROKEN_BY": "poison"})

It raises for a message that has the word in $BROKEN_BY, or for every message without that.
$BROKEN_PARTS names the `PARTS` to break, if not those that build.
"""

import os
from pkgutil import resolve_name

from commands.cli.main import main

BROKEN = ("-m", "tests.support.broken_daemon")
PARTS = {
    "building": [
        "css_inline.inline",
        "actors.media.sms.texts.fit",
        "actors.media.push.payloads.to_json",
        "actors.media.webhooks.calls.signed_headers",
        "actors.media.webhooks.posts.text.Post.of",
    ],
    "encrypting": ["pywebpush.WebPusher.encode"],
    "mime": ["actors.media.email.content.mime._text"],
    "checking": ["actors.media.addressed.AddressedMedium._obstacle"],
    "reading": ["actors.media.sms.providers.twilio.outcome_of_reply"],
    "releasing": ["actors.releaser.decisions.Decisions.decide"],
    "wording": ["actors.batches.wording.BatchText.for_each"],
    "fanout": ["actors.fanout.actor.route_event"],
    "labelling": ["actors.intake.labeller.origin"],
}


def _break(path):
    owner, _, name = path.rpartition(".")
    real = resolve_name(path)

    def broken(*args, **kwargs):
        if os.environ.get("BROKEN_BY", "") in repr(args):
            raise TypeError("got an unexpected keyword argument")
        return real(*args, **kwargs)

    setattr(resolve_name(owner), name, broken)


if __name__ == "__main__":
    for part in os.environ.get("BROKEN_PARTS", "building").split():
        for path in PARTS[part]:
            _break(path)
    main()
