"""What SMS adds to dispatching: it cuts each text to size."""

import trio

from actors.delivery.account import Account
from actors.delivery.accounts import Accounts
from actors.delivery.failover import ProviderDispatcher
from actors.media.sms.texts import Text, text_of
from storage.records import Address, Delivery, Outcome, Verdict


class SmsDispatcher(ProviderDispatcher[Text]):
    def __init__(self, accounts: Accounts[Text], max_segments: int) -> None:
        super().__init__(accounts)
        self._max_segments = max_segments

    async def compose(self, delivery: Delivery[Address], account: Account[Text]) -> Text | Outcome:
        await trio.lowlevel.checkpoint()  # Cutting a long text takes a few milliseconds.
        if not (body := text_of(delivery.content, delivery.brand.app_url, self._max_segments)):
            return Outcome(Verdict.DROP, "empty_text")
        return Text(delivery.target.address, body, delivery.reference, delivery.expires_at)
