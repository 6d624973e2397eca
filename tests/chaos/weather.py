"""What goes wrong with the providers."""

import itertools
import math
import random
from collections import Counter

from commands.sandbox import Answer, Delay, Error, Hang, LoseReply, Reset
from tests.chaos.stage import TIMEOUT

# The most requests between two faults: at first, so that even a slow machine sees all, and later.
BUSY, STEADY, SPARSE = (10, 100), (10, 20), (1, 10)


class Weather:
    """Makes each provider throttle, hang, reset and lose a reply, in turn, between slow answers."""

    def __init__(self, sandbox, store, seed):
        self.done = Counter()
        self._broken_at = {}
        self._seed = seed
        wait = {"retry-after": "1"}
        self._throttles = {
            sandbox.web_push: (BUSY, Answer(429, headers=wait)),
            sandbox.fcm: (BUSY, Error("QUOTA_EXCEEDED", wait)),
            sandbox.apns: (BUSY, Error("TooManyRequests", wait)),
            sandbox.expo: (STEADY, Error("TOO_MANY_REQUESTS", wait)),
            sandbox.resend: (STEADY, Error("rate_limit_exceeded", wait)),
            sandbox.webhooks: (STEADY, Answer(429, headers=wait)),
            sandbox.twilio: (SPARSE, Error("20429", wait)),
            sandbox.slack: (SPARSE, Error("rate_limited", wait)),
            sandbox.slack_api: (SPARSE, Error("ratelimited")),
            sandbox.telegram: (SPARSE, Error("too_many_requests")),
            sandbox.discord: (SPARSE, Error("rate_limited", wait)),
            sandbox.teams: (SPARSE, Error("WorkflowRequestsThrottled", wait)),
            store: (SPARSE, Answer(429, headers=wait)),
        }

    @property
    def has_done_everything(self):
        return len(self.done) == 5 * len(self._throttles)

    def was_cut(self, stand_in, push):
        """Whether its connection was broken while the sender could still be waiting for a reply."""
        broken_at = self._broken_at.get((stand_in, push.request.connection), math.inf)
        return broken_at - push.request.at <= TIMEOUT

    def begin(self):
        for stand_in in self._throttles:
            faults = self._faults(stand_in)
            stand_in.inject(lambda request, s=stand_in, f=faults: self._note(s, request, *next(f)))

    def _faults(self, stand_in):
        dice = random.Random(f"{self._seed} {stand_in.name}")
        (first_calm, calm), throttle = self._throttles[stand_in]
        faults = [
            ("throttle", throttle),
            ("hang", Hang()),
            ("hang after accepting", Hang(accept_first=True)),
            ("reset", Reset()),
            ("lose the reply", LoseReply()),
        ]
        for longest_calm in itertools.chain([first_calm], itertools.repeat(calm)):
            for fault in dice.sample(faults, len(faults)):
                for _ in range(dice.randint(0, longest_calm)):
                    yield None, Delay(dice.uniform(0, 0.15))
                yield fault

    def _note(self, stand_in, request, name, fault):
        if name:
            self.done[f"{stand_in.name}: {name}"] += 1
        if isinstance(fault, Reset | LoseReply):
            self._broken_at[stand_in, request.connection] = request.at
        return fault
