"""WhatsApp: templates, to numbers that were given for it."""

from tests.messengers.support import endings
from tests.sms.support import HTTP, PUBLIC_URL, tell
from tests.support.batches import ripen

EN, FR = "HX" + "e" * 32, "HX" + "f" * 32
CATALOG = f"""
[kinds.shipped]
sample = {{ users = ["ana"], note = "Ring\\ttwice" }}

[[kinds.shipped.whatsapp]]
users = "users"
template = {{ en = "{EN}", fr = "{FR}" }}
variables = {{ 1 = "{{{{ recipient.name }}}}", 2 = "{{{{ note }}}}" }}
"""
ANA, BEN = "whatsapp:+14155550123", "whatsapp:+33612345678"


async def test_it_goes_to_contacts_alone_and_heeds_reports_and_stop(app, daemons, sandbox):
    twilio = sandbox.twilio
    twilio.script = lambda text: ()
    await app.call("set_user", "ana", {"name": "Ana", "phone": "+14155550123"})
    await app.call("set_user", "ben", {"locale": "fr"})
    await app.call("set_user", "cy", {"phone": "+14155550124"})
    await app.call("set_contact", "ana", "whatsapp", "+1 (415) 555-0123")
    await app.call("set_contact", "ben", "whatsapp", "0033 (0)6 12 34 56 78")
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    payload = {"users": ["ana", "ben", "cy"], "note": "Left at\n\nthe      door "}

    await app.send("shipped", payload)
    texts = {each.address: each for each in await twilio.wait_for(2, timeout=30)}
    await app.delivered()

    assert {address: each.body for address, each in texts.items()} == {
        ANA: f"{EN} | Ana | Left at the door",
        BEN: f"{FR} | - | Left at the door",
    }
    assert await app.tuples("select user_id, reason from tocsin.skips") == [
        ("cy", "invalid_address")
    ]
    assert "{{2}} = Ring twice" in (await daemon.command("preview", "shipped")).stdout

    assert await tell(daemon, twilio.callback(texts[BEN], 63024)) == 200
    assert await tell(daemon, twilio.reply(f"{PUBLIC_URL}/v1/hooks/whatsapp", ANA, "Stop")) == 200
    states = "select user_id, deactivated_reason from tocsin.contacts order by 1"
    assert await app.tuples(states) == [("ana", "stop"), ("ben", "not_on_whatsapp")]
    await app.send("shipped", payload)
    await app.send("notify", {"user": "ana", "title": "By text", "sms": True})
    assert await endings(app) == [
        ("sms", "sent", None),  # STOP on WhatsApp is not STOP for texts.
        ("whatsapp", "failed", "not_on_whatsapp"),
        ("whatsapp", "sent", None),
    ]
    await app.call("restore_address", "+33 6 12 34 56 78")
    assert await app.tuples(states) == [("ana", "stop"), ("ben", None)]

    by_number = await app.call("export_person", address="+33 6 12 34 56 78")
    assert by_number["users_with_address"] == ["ben"]
    assert (await app.call("export_person", "ben"))["user"]["contacts"] == {"whatsapp": BEN[9:]}

    asked = await app.send("notify", {"user": "ana", "title": "Hi", "whatsapp": True})
    assert "notify has no key 'whatsapp'" in asked["error"]


async def test_what_whatsapp_hands_back_in_a_callback_goes_again(app, daemons, sandbox):
    twilio = sandbox.twilio
    twilio.script = lambda text: ()
    await app.call("set_contact", "ana", "whatsapp", ANA)
    daemon = await daemons.start(HTTP | {"sms": {"max_attempts": 1}}, catalog=CATALOG)
    await app.send("shipped", {"users": ["ana"], "note": "Hi"})

    for code in 63018, 63012:  # Too fast, and Meta's fault.
        await app.delivered()
        assert await tell(daemon, twilio.callback(twilio.accepted[-1], code)) == 200
        await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    assert len(twilio.accepted) == 3
    assert await app.tuples("select status, attempts from tocsin.delivery_status") == [("sent", 1)]
    assert daemon.logged("provider paused") == []
    assert await tell(daemon, twilio.callback(twilio.accepted[-1], 63007)) == 200
    await daemon.wait_for_log("provider paused", reason="bad_whatsapp_sender")


async def test_it_waits_for_an_active_user_and_goes_only_if_still_unread(app, daemons, sandbox):
    with_rows = CATALOG + '[[kinds.shipped.in_app]]\nusers = "users"\ntitle = "Shipped"'
    for user, number in ("ana", ANA), ("ben", BEN):
        await app.call("set_contact", user, "whatsapp", number)
    await daemons.start(HTTP | {"push": {"active_delay": 600}}, catalog=with_rows)
    for user in "ana", "ben":
        await app.call("mark_active", user)
    await app.send("shipped", {"users": ["ana", "ben"], "note": "Hi"})
    assert await app.value("select count(*) from tocsin.deliveries") == 0

    await app.call("mark_read", "ana")
    await ripen(app)

    assert [each.address for each in sandbox.twilio.accepted] == [BEN]
