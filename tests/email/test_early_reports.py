"""A report that names an email by the provider's id alone can overtake the record of that id."""

from actors.rules.parsing.addresses import address_hash
from storage.delivery import receipts
from storage.delivery.receipts import Effect, Receipt

# Stands for the last look-up, and records the send just after that has found nothing.
RECORDED_MEANWHILE = """
    with recorded as (
        update deliveries set status = 'sent', finished_at = now(), claim = null, provider_id = $1
        where address_hash = $2 and provider_workspace is not distinct from $3
    )
    select where false"""


async def test_one_that_comes_as_the_send_is_recorded_is_asked_for_again(
    outbox, app, database, monkeypatch
):
    await outbox.add("ada")
    who = address_hash("ada@example.org")
    await app.execute("update tocsin.deliveries set address_hash = $1", who)
    report = Receipt(
        provider="resend",
        workspace=None,
        provider_id="email-1",
        address_hash=who,
        may_be_of_a_copy=True,
        is_delivered=True,
    )
    monkeypatch.setitem(receipts.SQL, "lock_by_smtp_reply", RECORDED_MEANWHILE)

    effects = [(await receipts.record(database, report))[0] for _ in range(2)]

    assert effects == [Effect.TOO_EARLY, Effect.RECORDED]
    assert await app.value("select delivered_at is not null from tocsin.delivery_status")
