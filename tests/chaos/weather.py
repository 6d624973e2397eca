"""What goes wrong with the providers."""

import itertools
import math
import random
from collections import Counter, defaultdict, deque
from functools import partial

import trio

from commands.sandbox import Answer, Delay, Error, Hang, LoseReply, Reset
from tests.chaos.stage import MAILERS, TIMEOUT

# The most requests between two faults: at first, so that even a slow machine sees all, and later.
BUSY, STEADY, SPARSE = (10, 100), (10, 20), (1, 10)
FAULTS = 5
# Seconds for which each email provider sends before the next takes over.
SHORTEST_TURN = 2


class Weather:
    """Makes each provider throttle, hang, reset and lose a reply, in turn, between slow answers."""

    def __init__(self, sandbox, store, seed, *, web_calm):
        """`web_calm` is the most web pushes between two faults."""
        self.done = Counter()
        self._broken_at = {}
        self._struck = defaultdict(partial(deque, maxlen=3))
        self._seed = seed
        self._mailers = [getattr(sandbox, name) for name in MAILERS]
        self._out_of_quota = set()
        wait = {"retry-after": "1"}
        self._throttles = {
            sandbox.web_push: ((10, web_calm), Answer(429, headers=wait)),
            sandbox.fcm: (BUSY, Error("QUOTA_EXCEEDED", wait)),
            sandbox.apns: (BUSY, Error("TooManyRequests", wait)),
            sandbox.expo: (STEADY, Error("TOO_MANY_REQUESTS", wait)),
            sandbox.resend: ((4, 20), Error("rate_limit_exceeded", wait)),
            sandbox.ses: (SPARSE, Error("throttled", wait)),
            sandbox.postmark: (SPARSE, Error("throttled", wait)),
            sandbox.sendgrid: (SPARSE, Error("throttled", wait)),
            sandbox.smtp: (
                SPARSE,
                Answer(454, "Throttling failure: Maximum sending rate exceeded."),
            ),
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
        return len(self.done) == FAULTS * len(self._throttles)

    def was_cut(self, stand_in, push):
        """Whether its connection was broken while the sender could still be waiting for a reply."""
        broken_at = self._broken_at.get((stand_in, push.request.connection), math.inf)
        return broken_at - push.request.at <= TIMEOUT

    async def fail_over_in_turn(self):
        """Each email provider has all its faults and then runs out of quota, down to the last."""
        for enough in itertools.count(FAULTS, FAULTS):
            for stand_in in self._mailers:
                await trio.sleep(SHORTEST_TURN)
                while self._suffered(stand_in) < enough:  # noqa: ASYNC110
                    await trio.sleep(0.1)
                self._out_of_quota.add(stand_in)
            self._out_of_quota.clear()

    def _suffered(self, stand_in):
        return sum(n for fault, n in self.done.items() if fault.startswith(f"{stand_in.name}:"))

    def _quota(self, stand_in, request):
        if stand_in in self._out_of_quota and request.method == "POST":
            return Error("quota" if "quota" in stand_in.errors else "daily_quota_exceeded")
        return None

    def begin(self):
        for stand_in in self._mailers:
            stand_in.inject(partial(self._quota, stand_in))
        for stand_in in self._throttles:
            faults = self._faults(stand_in)
            stand_in.inject(partial(self._strike, stand_in, faults))
        # An email is given up after three attempts with no answer. So that few are, a reset breaks
        # only one request, and the same reader is not struck again soon.
        for stand_in in self._mailers[1:-1]:
            stand_in.offer_only_http1()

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

    def _strike(self, stand_in, faults, request):
        struck = self._struck[stand_in]
        if stand_in in self._mailers[1:] and (request.addresses in struck or not request.addresses):
            return None
        name, fault = next(faults)
        if name:
            struck.append(request.addresses)
            self.done[f"{stand_in.name}: {name}"] += 1
        if isinstance(fault, Reset | LoseReply):
            self._broken_at[stand_in, request.connection] = request.at
        return fault
