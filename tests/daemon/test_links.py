"""A url that starts with a slash stays inside an application that lives under a path."""

from tests.support.daemon import tocsin

SETTINGS = {"app_url": "https://example.org/app"}
NOTE = {"user": "ada", "title": "Shipped", "url": "/orders/7", "email": True, "sms": True}
CATALOG = """
[kinds.shipped]
[[kinds.shipped.email]]
user = "user"
subject = "Shipped"
markdown = "[Track it](/parcels/7)"
"""


async def test_every_medium_links_under_the_path_of_app_url(app, sandbox, daemons):
    await app.call("set_user", "ada", {"email": "ada@example.org", "phone": "+14155550123"})
    await app.call("register_device", "ada", sandbox.web_push.subscribe().to_json())
    await app.call("set_workspace", "acme", {"app_url": "https://acme.example.org/team/"})
    await daemons.start(SETTINGS, catalog=CATALOG)

    homes = {None: "https://example.org/app", "acme": "https://acme.example.org/team"}
    for count, (workspace, home) in enumerate(homes.items(), 1):
        await app.send("shipped", {"user": "ada", "workspace": workspace})
        await app.send("notify", NOTE | {"workspace": workspace})
        html = "".join(email.html for email in await sandbox.resend.wait_for(2 * count))
        text = (await sandbox.twilio.wait_for(count))[-1]
        push = (await sandbox.web_push.wait_for(count))[-1]
        assert f'"{home}/orders/7"' in html
        assert f'"{home}/parcels/7"' in html
        assert text.body.endswith(f"{home}/orders/7")
        assert push.json["notification"]["navigate"] == f"{home}/orders/7"


async def test_doctor_names_the_app_urls_with_a_path_and_the_roots(app, daemons):
    await app.call("set_workspace", "acme", {"app_url": "https://acme.example.org/team"})
    await app.call("set_workspace", "bare", {"app_url": "https://bare.example.org/"})

    done = await tocsin("doctor", "--config", daemons.configure(SETTINGS), check=False)

    assert "/orders/7 leads to https://example.org/app/orders/7" in done.stdout
    assert "the path of the app_url of acme\n" in done.stdout
    assert "Mozilla's roots are trusted as well" in done.stdout
