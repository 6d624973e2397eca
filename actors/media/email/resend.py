"""Sends letters through Resend in batches, each frozen in the database before it first goes.

Resend merges calls that have the same key and the same bytes, and refuses other bytes under a key
that it has taken. So a batch keeps its key, and the bytes of every call that was made under it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

import trio
from attrs import evolve, frozen

from actors.delivery.attempts import Attempts
from actors.delivery.courier import CLAIM_LOST, NO_DATABASE
from actors.delivery.findings import Finding
from actors.delivery.health import ProviderHealth
from actors.media.email.letters import Letter
from actors.media.email.resend_bodies import email_of, sender_of
from actors.media.email.resend_client import Answer, ResendClient
from actors.media.email.resend_replies import Refusal
from actors.media.email.settings import ResendSettings
from actors.rules.addresses import address_hash
from actors.rules.named_addresses import NamedAddress
from actors.transport.settings import OutboundSettings
from storage import deliveries, email_batches
from storage.database import Database, DatabaseFailure
from storage.email_batches import Call, EmailBatch
from storage.records import Address, Delivery, Json, Outcome, Verdict

LEFT_OUT = Outcome(Verdict.DEFERRED)  # Of the call that Resend took.
OLD_SENDER = Outcome(Verdict.DROP, "outcome_unknown", "it was first tried with another sender")


@frozen
class Mail:
    delivery: Delivery[Address]
    letter: Letter
    attempts: Attempts

    @property
    def email(self) -> Json:
        return email_of(self.letter)

    @property
    def is_repeat(self) -> bool:
        """Whether a call that had it got no answer, and so is made again as it was."""
        return bool(self.batch_key and self.delivery.copies)

    @property
    def batch_key(self) -> UUID | None:
        key = self.delivery.target.batch_key
        return UUID(key) if key else None

    @property
    def position(self) -> int:
        return self.delivery.target.batch_position or 0

    def placed(self, key: UUID | None, position: int | None = None) -> "Mail":
        text = str(key) if key else None
        target = evolve(self.delivery.target, batch_key=text, batch_position=position)
        return evolve(self, delivery=evolve(self.delivery, target=target))


# Told how each mail's attempt ended. One that failed and has no `batch_key` did not go out.
Settle = Callable[[Mail, Outcome], None]


class Resend:
    def __init__(
        self,
        settings: ResendSettings,
        outbound: OutboundSettings,
        sender: NamedAddress,
        database: Database,
        health: ProviderHealth,
    ) -> None:
        self._client = ResendClient(settings, outbound, sender, database, health)
        self._database = database
        self._replaying: WeakValueDictionary[UUID, trio.Lock] = WeakValueDictionary()
        self.health = health

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._client.connect()

    async def check(self) -> Finding:
        return await self._client.check()

    async def send(self, mails: Sequence[Mail], settle: Settle) -> None:
        """Makes one call for each frozen batch, and for the new mail of each sender.

        Resend refuses a whole call for one domain that is not verified. Mail with files must be
        given to this alone.
        """
        frozen: defaultdict[UUID, list[Mail]] = defaultdict(list)
        new: defaultdict[str | None, list[Mail]] = defaultdict(list)
        for mail in mails:
            if mail.batch_key:
                frozen[mail.batch_key].append(mail)
            else:
                new[mail.letter.sender.domain if mail.letter.has_own_sender else None].append(mail)

        async def send(key: UUID | None, members: Sequence[Mail]) -> None:
            with members[0].attempts.isolated(*_deliveries(members)):
                await (
                    self._replay(key, members, settle) if key else self._send_anew(members, settle)
                )

        async with trio.open_nursery() as nursery:
            for key, members in frozen.items():
                nursery.start_soon(send, key, members)
            for members in new.values():
                nursery.start_soon(send, None, members)

    async def _send_anew(self, mails: Sequence[Mail], settle: Settle) -> None:
        key, call = uuid4(), Call.of({place: mail.email for place, mail in enumerate(mails)})
        try:
            ours = await email_batches.freeze(self._database, key, call.body, _deliveries(mails))
        except DatabaseFailure:
            return _settle_all(mails, NO_DATABASE, settle)
        if not ours:
            return _settle_all(mails, CLAIM_LOST, settle)
        members = [mail.placed(key, position) for position, mail in enumerate(mails)]
        answer = await self._call(key, call, members)
        return await self._conclude(key, call, answer, members, settle, first=True)

    async def _replay(self, key: UUID, members: Sequence[Mail], settle: Settle) -> None:
        # Members come due apart, and Resend refuses a key that is in use at that moment.
        async with self._replaying.setdefault(key, trio.Lock()):
            try:
                batch = await email_batches.read(self._database, key)
                repeated = batch and await self._repeat(key, batch, members)
            except DatabaseFailure:
                return _settle_all(members, NO_DATABASE, settle)
            if not repeated:  # These had ended, and were queued again after its sweep.
                return await self._send_anew(members, settle)
            call, answer = repeated
            if not isinstance(answer, Refusal):
                await self._note_accepted(key, call, answer, members)
            return await self._conclude(key, call, answer, members, settle, first=False)

    async def _repeat(
        self, key: UUID, batch: EmailBatch, members: Sequence[Mail]
    ) -> tuple[Call, Answer]:
        """Offers what is wanted now, which Resend takes only if no earlier call arrived.

        If one did, that one is repeated, which sends nothing and fetches its answer.
        """
        if any(mail.is_repeat for mail in members):
            emails = {place: email for call in batch.calls for place, email in call.emails.items()}
            places = batch.wanted | {mail.position for mail in members}
            wanted = Call.of({place: emails[place] for place in places})
        else:  # The others have not passed the last check, so they go when they have.
            wanted = Call.of({mail.position: mail.email for mail in members})
        if wanted not in batch.calls:
            await email_batches.note_call(self._database, key, wanted)
        for call in wanted, *(each for each in batch.calls if each != wanted):
            answer = await self._call(key, call, members)
            if not (isinstance(answer, Refusal) and answer.key_is_taken):
                break
        return call, answer

    async def _call(self, key: UUID, call: Call, members: Sequence[Mail]) -> Answer:
        return await self._client.call(key, call, _deliveries(members), members[0].attempts)

    async def _note_accepted(
        self, key: UUID, call: Call, outcomes: Mapping[int, Outcome], members: Sequence[Mail]
    ) -> None:
        """Records the others that went in the call, and any older address that it had."""
        accepted = {
            position: outcome.provider_id
            for position, outcome in outcomes.items()
            if outcome.verdict is Verdict.SENT
        }
        emails = call.emails
        with suppress(DatabaseFailure):  # Each other would learn it from a repeat of its own.
            await email_batches.mark_sent(self._database, key, accepted)
            for mail in members:
                to = emails[mail.position]["to"][0] if mail.position in accepted else mail.letter.to
                if to != mail.letter.to:
                    await deliveries.readdress(self._database, mail.delivery, to, address_hash(to))

    async def _conclude(
        self,
        key: UUID,
        call: Call,
        answer: Answer,
        members: Sequence[Mail],
        settle: Settle,
        *,
        first: bool,
    ) -> None:
        if not isinstance(answer, Refusal):
            await self._settle_each(members, answer, settle)
            return
        emails = call.emails
        if answer.never_valid or (first and answer.nothing_sent):
            if answer.outcome.verdict is Verdict.DROP and len(emails) > 1:
                half = (len(members) + 1) // 2  # Halving finds the one at fault in a few calls.
                for part in filter(None, (members[:half], members[half:])):
                    await self._send_anew(part, settle)
            else:
                await self._thaw([(mail, answer.outcome) for mail in members], settle)
        elif answer.of_sender and any(
            sender_of(emails[each.position]) != each.letter.sender.address.lower()
            for each in members
            if each.position in emails
        ):
            # No setting can mend these bytes, and each replay would pause Resend again.
            _settle_all(members, OLD_SENDER, settle)
        else:
            for mail in members:
                # Resend merges the repeats of a batch, so together they make one copy at most.
                is_copy = answer.outcome.may_have_arrived and not mail.delivery.copies
                settle(mail, evolve(answer.outcome, retry_group=str(key), may_have_arrived=is_copy))

    async def _settle_each(
        self, members: Sequence[Mail], outcomes: Mapping[int, Outcome], settle: Settle
    ) -> None:
        rejected = []
        for mail in members:
            outcome = outcomes.get(mail.position, LEFT_OUT)
            if outcome.verdict is Verdict.SENT:
                settle(mail, outcome)
            else:
                rejected.append((mail, outcome))
        await self._thaw(rejected, settle)

    async def _thaw(self, unsent: Sequence[tuple[Mail, Outcome]], settle: Settle) -> None:
        """Frees mail that certainly did not go out, to join another batch or go by SMTP."""
        members = _deliveries([mail for mail, _ in unsent])
        try:
            thawed = bool(unsent) and await email_batches.thaw(self._database, members)
        except DatabaseFailure:
            thawed = False
        for mail, outcome in unsent:
            settle(mail.placed(None) if thawed else mail, outcome)


def _deliveries(mails: Sequence[Mail]) -> list[Delivery[Address]]:
    return [mail.delivery for mail in mails]


def _settle_all(mails: Sequence[Mail], outcome: Outcome, settle: Settle) -> None:
    for mail in mails:
        settle(mail, outcome)
