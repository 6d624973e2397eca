"""The email providers' reports, sent at once and sometimes twice, to whichever daemon is up."""

import random
from functools import partial

from commands.sandbox.email.reporting import fate_of, post_until_taken
from tests.chaos.stage import RELAY

# Of the emails that are delivered. Every bounce is reported.
SHARE_REPORTED = 0.2
SHARE_REPEATED = 0.3


class EmailReports:
    def __init__(self, sandbox, fleet, seed):
        self.taken = []  # Each report's fate and email, with the status that it was answered with.
        self._sandbox = sandbox
        self._fleet = fleet
        self._dice = random.Random(f"{seed} reports")

    def begin(self, nursery):
        for stand_in in *self._sandbox.mail_services, self._sandbox.smtp:
            stand_in.on_arrival = partial(self._arrived, nursery, stand_in)

    def end(self):
        for stand_in in *self._sandbox.mail_services, self._sandbox.smtp:
            stand_in.on_arrival = None

    def _arrived(self, nursery, stand_in, email):
        fate = fate_of(email.address)
        if fate == "bounced" or self._dice.random() < SHARE_REPORTED:
            is_smtp = stand_in is self._sandbox.smtp
            service = getattr(self._sandbox, RELAY) if is_smtp else stand_in
            hook = service.report(fate, service.relayed(email) if is_smtp else email)
            for _ in range(1 + (self._dice.random() < SHARE_REPEATED)):
                nursery.start_soon(self._post, service, hook, fate, email)

    async def _post(self, service, hook, fate, email):
        status = await post_until_taken(hook, partial(self._url, service.name))
        self.taken.append((fate, email, status))

    def _url(self, name):
        *_, listening = self._dice.choice(self._fleet.running).logged("listening")
        return f"{listening['url']}/v1/hooks/{name}"
