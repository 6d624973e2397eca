"""Zones, locales and addresses as applications store them, through the real daemon."""

import pytest

from tests.support.daemon import tocsin

NOTE = {
    "title": "Commande",
    "body": "请看 https://a.example/p。谢谢",
    "url": "orders/7",
    "email": True,
}


async def test_the_frame_of_a_notify_email_is_in_the_recipients_language(app, sandbox, daemons):
    for user, locale in ("zoe", "fr-CA"), ("bo", "de"):
        await app.call("set_user", user, {"email": f"{user}@example.org", "locale": locale})
    await daemons.start({"app_url": "https://app.example.org/shop"})

    await app.send("notify", NOTE | {"users": ["zoe", "bo"]})

    french, english = sorted(await sandbox.resend.wait_for(2), key=lambda mail: "View" in mail.text)
    assert "Voir les détails\u00a0: https://app.example.org/shop/orders/7" in french.text
    assert "View details" in english.html
    assert ">https://a.example/p</a>。谢谢" in french.html


@pytest.mark.parametrize("providers", [("smtp",), ("smtp", "resend"), ("resend",)])
async def test_a_private_domain_is_mailed_by_smtp_alone(app, sandbox, daemons, providers):
    await app.call("set_user", "mira", {"email": "mira@corp.local"})
    email = sandbox.configuration()["email"]
    await daemons.start(
        {"email": {n: email[n] if n in providers else None for n in ("smtp", "resend")}}
    )

    await app.send("notify", NOTE | {"user": "mira"})
    await app.delivered()

    reasons = await app.tuples("select reason from tocsin.skips where reason <> 'no_device'")
    assert (len(sandbox.smtp.accepted), reasons) == (
        (1, []) if "smtp" in providers else (0, [("invalid_address",)])
    )
    assert not sandbox.resend.accepted


async def test_an_accented_mailbox_goes_by_smtp_although_resend_comes_first(app, sandbox, daemons):
    await app.call("set_user", "zoe", {"email": "zoë@example.org"})
    await app.call("set_user", "bo", {"email": "bo@bücher.example"})
    email = sandbox.configuration()["email"]
    await daemons.start({"email": {name: email[name] for name in ("resend", "smtp")}})

    await app.send("notify", NOTE | {"users": ["zoe", "bo"]})
    await app.delivered()

    sends = "select user_id, status, provider from tocsin.delivery_status order by 1"
    assert await app.tuples(sends) == [("bo", "sent", "resend"), ("zoe", "sent", "smtp")]


async def test_doctor_counts_the_zones_that_cannot_be_used(app, daemons):
    zones = ["Mars/Olympus", "Mars/Olympus", "CEST+", "+02:00", "W. Europe Standard Time", "", None]
    for number, zone in enumerate(zones):
        await app.call("set_user", f"u{number}", {"timezone": zone})

    done = await tocsin("doctor", "--config", daemons.configure(), check=False)

    assert "3 users have a time zone that cannot be used" in done.stdout
    assert "'Mars/Olympus', 'CEST+'" in done.stdout
    assert "no time zone" not in done.stdout


async def test_doctor_counts_those_whose_quiet_hours_have_no_zone(app, daemons):
    night = {"quiet_hours": {"start": "22:00", "end": "07:00", "mode": "suppress"}}
    for user, workspace in ("ana", None), ("ana", "acme"), ("bo", "acme"), ("cy", "acme"):
        await app.call("set_preferences", user, night, workspace)
    await app.call("set_user", "cy", {"timezone": "Asia/Tokyo"}, "acme")
    await app.call("set_workspace", "zoned", {"timezone": "Asia/Tokyo"})
    await app.call("set_preferences", "eve", night, "zoned")
    for user, workspaces in ("flo", ["zoned"]), ("gil", ["zoned", "acme"]):
        await app.call("set_preferences", user, night)
        for workspace in workspaces:
            await app.call("set_user", user, {}, workspace)
    await app.call("set_preferences", "di", {"quiet_hours": {"start": "0:00", "end": "0:00"}})

    done = await tocsin("doctor", "--config", daemons.configure(), check=False)

    assert "3 users have quiet hours but no time zone" in done.stdout  # Ana, Bo and Gil.
    assert "suppress" not in done.stdout
