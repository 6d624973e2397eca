"""A medium that exists only here. It writes each note to a file."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.delivery.limits import PipelineLimits
from actors.media.addressed import AddressedMedium
from actors.media.contacts import ContactForm
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.text.parts import TITLE
from storage.records import Outcome, Verdict


@frozen(kw_only=True)
class PigeonSettings:
    loft: Path | None = None


@frozen
class PigeonDispatcher:
    loft: Path

    def connect(self):
        return nullcontext()

    def allowance(self, platform, concurrency_key):
        return None

    async def deliver(self, batch, attempts):
        for note in batch:
            if not self.loft.exists():
                attempts.report(note, Outcome(Verdict.DROP, "no_loft"))
                continue
            with self.loft.open("a") as loft:
                print(json.dumps([note.target.address, note.content.title]), file=loft)
            attempts.report(note, Outcome(Verdict.SENT))


class Pigeon(AddressedMedium):
    name = section = "pigeon"
    settings_type = PigeonSettings
    platforms: ClassVar = {"pigeon": "carrier pigeon"}
    envelope = EnvelopeForm(
        name="pigeon",
        parts={"note": TITLE},
        required=("note",),
        in_place_of={"title": "note"},
        address_key="perch",
    )
    contact = ContactForm(
        label="Pigeon", pattern="[a-z-]+", in_words="a loft's name", rewrites=((" +", "-"),)
    )
    is_usual = False
    limits = PipelineLimits(
        concurrency=4, key_concurrency=4, batch_size=4, max_attempts=2, retry_base=1, retry_cap=1
    )

    def __init__(self, settings, shared):
        super().__init__(settings, shared)
        self.dispatcher = PigeonDispatcher(settings.loft)
        self.configured = frozenset(self.platforms if settings.loft else ())
        self.health = [Breaker("loft", missing=None if settings.loft else "no pigeon.loft")]

    async def check(self):
        return [Finding("pigeon", True, "the birds are fed")]
