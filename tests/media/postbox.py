"""An email provider that exists only here, and `tocsin` with the one line that adds it.

It appends each letter to a file. Its webhook's body is the reference and address of a bounce.
"""

import json
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookRefused
from actors.delivery.tracking import Fate, Report
from actors.media.email.providers import PROVIDERS, EmailProvider
from commands.cli.main import main
from storage.records import Outcome, Verdict
from supervision.settings import secret


@frozen(kw_only=True)
class PostboxSettings:
    path: Path | None = None
    password: str | None = secret()


class Postbox(EmailProvider):
    name = "postbox"
    Settings = PostboxSettings
    sends_with, verifies_with = "path", "password"
    settings_to_check: ClassVar = {"": "email.postbox.path"}
    hook = Hook(
        name="postbox",
        summary="Take a bounce",
        needs="email.postbox.password",
        signature_headers=("X-Password",),
        media_type="application/json",
        body_schema={"type": "array"},
    )

    async def send(self, message, leaving):
        if not self.settings.path.exists():
            return Outcome(Verdict.PAUSED, "no_box")
        leaving()
        with self.settings.path.open("a") as box:
            print(json.dumps([message.reference, message.to]), file=box)
        if message.subject == "Unanswered":
            return Outcome(Verdict.RETRY, "no_answer", may_have_arrived=True)
        return Outcome(Verdict.SENT)

    async def read_webhook(self, call):
        if call.headers.get("x-password") != self.settings.password:
            raise HookRefused(401, "wrong password")
        reference, address = json.loads(call.body)
        return [Report(Fate.BOUNCED, address, reference=reference)]

    async def check(self):
        return Finding(self.name, self.settings.path.exists(), "looked for the box")


if __name__ == "__main__":
    PROVIDERS.insert(0, Postbox)
    main()
