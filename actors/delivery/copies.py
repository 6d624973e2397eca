"""Limits the repeats of a send whose outcome is unknown, where the provider cannot merge them."""

from collections.abc import Awaitable, Callable
from typing import Any

from attrs import evolve, frozen

from actors.delivery.attempts import CLAIM_LOST, NO_DATABASE
from storage.connection.database import Database, DatabaseFailure
from storage.delivery import deliveries
from storage.records import Delivery, Outcome, Verdict

SPENT = Outcome(Verdict.DROP, "outcome_unknown", "it is not sent again")


@frozen
class CopyLimit:
    """Lets at most `most` attempts at one delivery arrive, whichever daemons make them."""

    database: Database
    most: int

    def is_spent(self, delivery: Delivery[Any]) -> bool:
        return delivery.copies >= self.most

    async def attempt(
        self, delivery: Delivery[Any], send: Callable[[], Awaitable[Outcome]]
    ) -> Outcome:
        """The copy is counted before it leaves, so that a crash cannot hide it.

        The recorder takes it back, unless the outcome says that it `may_have_arrived`.
        """
        if self.is_spent(delivery):
            return SPENT
        try:
            if not await deliveries.count_copy(self.database, delivery):
                return CLAIM_LOST
        except DatabaseFailure:
            return NO_DATABASE
        outcome = await send()
        if outcome.may_have_arrived and delivery.copies + 1 >= self.most:
            return evolve(SPENT, reply=outcome.reason, may_have_arrived=True)
        return outcome
