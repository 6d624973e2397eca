"""Sends letters through Resend in batches, each frozen in the database before it first goes.

Resend merges calls that have the same key and the same bytes, and refuses other bytes under a key
that it has taken. So a batch keeps its key, and the bytes of every call that was made under it.
An email leaves its key only when no call that had it can have arrived.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

import trio
from attrs import evolve, frozen

from actors.delivery.account import Account, Send, check_each_batch, isolated
from actors.delivery.attempts import CLAIM_LOST, NO_DATABASE, Attempts
from actors.media.email.content.attachments import ERASED
from actors.media.email.content.letters import Letter
from actors.media.email.providers.resend.bodies import email_of, sender_of
from actors.media.email.providers.resend.client import Answer, Client
from actors.media.email.providers.resend.gathering import Gatherer
from actors.media.email.providers.resend.replies import Refusal
from actors.rules.parsing.addresses import address_hash
from storage.connection.database import Database, DatabaseFailure
from storage.delivery import deliveries, email_batches
from storage.delivery.email_batches import Call, EmailBatch
from storage.records import Address, Delivery, Json, Outcome, Verdict

# Seconds that a gathered call waits for Resend's usual rate, behind the one before it.
USUAL_WAIT = 0.2

LEFT_OUT = Outcome(Verdict.DEFERRED)  # Of the call that Resend took.
ARRIVED = Outcome(Verdict.SENT)
OLD_SENDER = Outcome(Verdict.DROP, "outcome_unknown", "it was first tried with another sender")


@frozen
class Mail(Send[Letter]):
    """One that ends in failure, and has no `batch_key` by then, did not go out."""

    account: Account[Letter]

    @property
    def email(self) -> Json:
        return email_of(self.message)

    @property
    def is_repeat(self) -> bool:
        return self.delivery.target.is_repeat(self.delivery.unconfirmed_attempts)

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


class Batches:
    def __init__(self, client: Client, database: Database, batch_size: int) -> None:
        self._client = client
        self._database = database
        self._gatherer = Gatherer(batch_size, self._send_gathered)
        self._replaying: WeakValueDictionary[UUID, trio.Lock] = WeakValueDictionary()

    async def send(self, mails: Sequence[Mail]) -> None:
        """Makes one call for each frozen batch. Mail with files must be given to this alone."""
        batches: defaultdict[UUID | None, list[Mail]] = defaultdict(list)
        for mail in mails:
            batches[mail.batch_key].append(mail)

        async def send(key: UUID | None, members: Sequence[Mail]) -> None:
            with isolated(members):
                if key:
                    await self._replay(key, members)
                elif members[0].message.has_files:
                    await self._send_anew(members)
                else:
                    await self._gatherer.send(members)

        async with trio.open_nursery() as nursery:
            for key, members in batches.items():
                nursery.start_soon(send, key, members)

    async def _send_gathered(self, mails: Sequence[Mail], on_turn: Callable[[], None]) -> None:
        """A check that will be due is made now. After the wait, it would cost a turn."""
        ahead = USUAL_WAIT if mails[0].account.rate.delay else 0
        with isolated(mails):
            await check_each_batch(mails, partial(Attempts.passing, ahead=ahead))
            if left := [each for each in mails if not each.attempts.has_ended(each.delivery)]:
                await self._send_anew(left, on_turn)

    async def _send_anew(
        self, mails: Sequence[Mail], on_turn: Callable[[], None] = lambda: None
    ) -> None:
        key, call = uuid4(), Call.of({place: mail.email for place, mail in enumerate(mails)})
        account = mails[0].account
        try:
            ours = await email_batches.freeze(
                self._database, key, call.body, _deliveries(mails), account.name, account.workspace
            )
        except DatabaseFailure:
            return _end_all(mails, NO_DATABASE)
        if not ours:
            return _end_all(mails, CLAIM_LOST)
        members = [mail.placed(key, position) for position, mail in enumerate(mails)]
        answer = await self._client.call(key, call, members, account, on_turn)
        if isinstance(answer, Refusal) and answer.nothing_sent:
            return await self._start_over(call, answer.outcome, members)
        return await self._conclude(key, call, answer, members)

    async def _replay(self, key: UUID, members: Sequence[Mail]) -> None:
        # Members come due apart, and Resend refuses a key that is in use at that moment.
        async with self._replaying.setdefault(key, trio.Lock()):
            await self._offer(key, members)

    async def _offer(self, key: UUID, members: Sequence[Mail]) -> None:
        """Offers what is wanted now, which Resend takes only if no earlier call arrived."""
        try:
            batch = await email_batches.read(self._database, key)
            tried = batch and await self._try_again(key, batch, members)
        except DatabaseFailure:
            return _end_all(members, NO_DATABASE)
        if not (batch and tried):  # These had ended, and were queued again after its sweep.
            return await self._send_anew(members)
        call, answer = tried
        if not isinstance(answer, Refusal):
            await self._note_accepted(key, call, answer, members)
        elif answer.never_valid and _was_in_every_call(call, batch, members):
            return await self._start_over(call, answer.outcome, members)
        elif answer.never_valid and len(members) > 1:
            for half in _halves(members):  # Other bytes may have arrived, so the key stays.
                await self._offer(key, half)
            return None
        return await self._conclude(key, call, answer, members)

    async def _try_again(
        self, key: UUID, batch: EmailBatch, members: Sequence[Mail]
    ) -> tuple[Call, Answer]:
        # Other members have not passed the last check, so they go when they have.
        fresh = Call.of({mail.position: mail.email for mail in members})
        for call in filter(None, (_unanswered(batch, members), fresh)):
            if call not in batch.calls:
                await email_batches.note_call(self._database, key, call)
            answer = await self._call(key, call, members)
            if not _lacks_a_file(answer) or members[0].delivery.target.has_only_frozen_text:
                break
        if isinstance(answer, Refusal) and answer.key_is_taken:
            return await self._find_taken(key, call, members) or (call, answer)
        return call, answer

    async def _find_taken(
        self, key: UUID, refused: Call, members: Sequence[Mail]
    ) -> tuple[Call, Answer] | None:
        """Repeats the other calls. The one that arrived sends nothing, and fetches its answer."""
        batch = await email_batches.read(self._database, key)  # Another daemon may have added it.
        unrepeatable = []
        for call in batch.calls if batch else ():
            if call == refused:
                continue
            answer = await self._call(key, call, members)
            if _lacks_a_file(answer):
                unrepeatable.append(call)
            elif not (isinstance(answer, Refusal) and (answer.key_is_taken or answer.never_valid)):
                return call, answer
        # No other call took the key, so this did, although its id cannot be fetched.
        return next(((call, {call.positions[0]: ARRIVED}) for call in unrepeatable), None)

    async def _call(self, key: UUID, call: Call, members: Sequence[Mail]) -> Answer:
        return await self._client.call(key, call, members, members[0].account)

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
                to = (
                    emails[mail.position]["to"][0] if mail.position in accepted else mail.message.to
                )
                if to != mail.message.to:
                    await deliveries.readdress(self._database, mail.delivery, to, address_hash(to))

    async def _start_over(self, call: Call, outcome: Outcome, members: Sequence[Mail]) -> None:
        """For mail that certainly has not gone, and so needs its key no longer."""
        if outcome.verdict is Verdict.DROP and len(call.positions) > 1:
            for half in _halves(members):
                await self._send_anew(half)
        else:
            await self._thaw([(mail, outcome) for mail in members])

    async def _conclude(
        self, key: UUID, call: Call, answer: Answer, members: Sequence[Mail]
    ) -> None:
        if not isinstance(answer, Refusal):
            await self._end_each(members, answer)
            return
        emails = call.emails
        if answer.of_sender and any(
            sender_of(emails[each.position]) != each.message.sender.address.lower()
            for each in members
            if each.position in emails
        ):
            # No setting can mend these bytes, and each replay would pause Resend again.
            _end_all(members, OLD_SENDER)
        else:
            for mail in members:
                # Resend merges the repeats of a batch, so together they count as one attempt.
                is_first = (
                    answer.outcome.may_have_arrived and not mail.delivery.unconfirmed_attempts
                )
                mail.end(evolve(answer.outcome, retry_group=str(key), may_have_arrived=is_first))

    async def _end_each(self, members: Sequence[Mail], outcomes: Mapping[int, Outcome]) -> None:
        rejected, left_out = [], []
        for mail in members:
            outcome = outcomes.get(mail.position, LEFT_OUT)
            if outcome.verdict is Verdict.SENT:
                mail.end(outcome)
            elif outcome is LEFT_OUT and not mail.is_repeat:  # A repeat has yet to be made afresh.
                left_out.append(mail)
            else:
                rejected.append((mail, outcome))
        await self._thaw(rejected)
        if left_out:
            await self._send_anew(left_out)

    async def _thaw(self, unsent: Sequence[tuple[Mail, Outcome]]) -> None:
        """Frees mail that certainly has not gone, to go in another batch or by another provider."""
        members = _deliveries([mail for mail, _ in unsent])
        try:
            thawed = bool(unsent) and await email_batches.thaw(self._database, members)
        except DatabaseFailure:
            thawed = False
        for mail, outcome in unsent:
            (mail.placed(None) if thawed else mail).end(outcome)


def _unanswered(batch: EmailBatch, members: Sequence[Mail]) -> Call | None:
    """The last call that had one of these and got no answer, less what is no longer wanted."""
    repeats = {mail.position for mail in members if mail.is_repeat}
    wanted = batch.wanted | {mail.position for mail in members}
    for call in reversed(batch.calls):
        if repeats.intersection(call.positions):
            return Call.of({at: email for at, email in call.emails.items() if at in wanted})
    return None


def _was_in_every_call(refused: Call, batch: EmailBatch, members: Sequence[Mail]) -> bool:
    """Whether each earlier call that had one of these had all of the refused emails, unchanged."""
    places, emails = {mail.position for mail in members}, refused.emails.items()
    calls = [call for call in batch.calls if places.intersection(call.positions)]
    return all(emails <= call.emails.items() for call in calls)


def _lacks_a_file(answer: Answer) -> bool:
    return isinstance(answer, Refusal) and answer.outcome == ERASED


def _halves(mails: Sequence[Mail]) -> list[Sequence[Mail]]:
    """Halving finds the one at fault in a few calls."""
    half = (len(mails) + 1) // 2
    return [part for part in (mails[:half], mails[half:]) if part]


def _deliveries(mails: Sequence[Mail]) -> list[Delivery[Address]]:
    return [mail.delivery for mail in mails]


def _end_all(mails: Sequence[Mail], outcome: Outcome) -> None:
    for mail in mails:
        mail.end(outcome)
