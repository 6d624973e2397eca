"""Web Push from end to end: Firefox subscribes, and decrypts what the daemon sends."""

import math

import pytest

from commands.sandbox.push.web_push import WebPushService
from tests.browser.firefox import running_firefox
from tests.browser.push_link import DELIVERED
from tests.browser.site import bell, recipe
from tests.browser.stack import eventually

ALLOW, BLOCK = 1, 2
FIRST_SHOWN = "const [shown] = await (await navigator.serviceWorker.ready).getNotifications();"


@pytest.fixture(scope="module")
def running(stack, tmp_path_factory):
    with running_firefox(stack, tmp_path_factory.mktemp("firefox")) as firefox:
        yield firefox


@pytest.fixture
def firefox(running):
    """A subscription left by one test is dropped by the next, whose user is somebody else."""
    running.set_permission(ALLOW)
    return running


@pytest.fixture
def sign_in(firefox, site):
    def sign_in(*users):
        site.body = "".join(bell(token=user.token()) for user in users)
        firefox.visit(site.url)
        firefox.run("for (const {client} of bells) await client.reconcile()")

    return sign_in


@pytest.fixture
def endpoint(firefox, sign_in, ana):
    """Ana has enabled push."""
    sign_in(ana)
    firefox.run("await bell.client.enable()")
    [endpoint] = ana.endpoints()
    return endpoint


def arrives(firefox, user, title, **fields):
    user.notify(title, **fields)
    return eventually(lambda: next((n for n in firefox.notifications() if n["title"] == title), 0))


def test_the_switch_subscribes_and_a_click_on_the_push_opens_its_url(
    stack, site, firefox, sign_in, ana
):
    sign_in(ana)
    assert firefox.subscription() is None
    firefox.click(".bell")
    firefox.click(".settings")
    firefox.click("[role=switch]")

    eventually(lambda: ana.preference("push"), True)
    [device] = ana.rows("device_status")
    assert device["address"] == firefox.subscription()
    assert "Firefox/" in device["user_agent"]
    assert len(device["installation_id"]) == 36

    shown = arrives(firefox, ana, "Déploiement 🔔", body="Prêt", url="/deploys/7")
    assert shown == {"title": "Déploiement 🔔", "body": "Prêt", "url": f"{site.url}/deploys/7"}
    assert eventually(lambda: set(stack.push_link.acknowledgements)) == {DELIVERED}

    firefox.click_notification("Déploiement 🔔")
    eventually(firefox.tabs, [f"{site.url}/deploys/7"])
    eventually(ana.unread, [])


def test_turning_push_off_in_one_workspace_keeps_the_subscription(site, firefox, endpoint, ana):
    site.body = bell(token=ana.token(), workspace="acme")
    firefox.visit(site.url)
    firefox.run("await bell.client.disable()")

    assert firefox.run("return (await bell.client.preferences()).push") is False
    assert ana.endpoints() == [firefox.subscription()] == [endpoint]
    arrives(firefox, ana, "From another workspace", workspace="globex")


def test_a_page_without_the_client_can_still_end_the_pushes(site, firefox, endpoint, ana):
    arrives(firefox, ana, "Private")
    firefox.visit(f"{site.url}/blank")
    firefox.run(recipe("logout()"))
    eventually(firefox.subscription, None)
    eventually(firefox.notifications, [])


def test_with_no_window_open_a_click_opens_one_and_never_another_site(site, firefox, endpoint, ana):
    firefox.visit("about:blank")
    ana.notify("Elsewhere", url="https://example.org/")
    firefox.click_notification("Elsewhere")
    try:
        eventually(firefox.tabs, ["about:blank", f"{site.url}/dashboard"])
    finally:
        firefox.in_chrome("gBrowser.removeAllTabsBut(gBrowser.tabs[0], {animate: false})")


@pytest.mark.parametrize(
    "event",
    [
        "location.reload()",
        "dispatchEvent(new Event('focus'))",
        "dispatchEvent(new Event('online'))",
        "document.dispatchEvent(new Event('visibilitychange'))",
    ],
)
def test_a_lost_device_is_registered_again_with_the_same_subscription(
    stack, firefox, endpoint, ana, event
):
    stack.call("remove_device", ana.id, endpoint)
    firefox.driver.execute_script(event, sandbox=None)
    eventually(ana.endpoints, [endpoint])


def test_a_new_vapid_key_replaces_the_subscription(stack, firefox, endpoint, ana):
    stack.restart_daemon({"push": {"web": {"private_key": WebPushService().private_key}}})
    firefox.run("await bell.client.reconcile()")

    assert ana.endpoints() == [firefox.subscription()] != [endpoint]
    arrives(firefox, ana, "Signed with the new key")


def test_disabling_lasts_across_visits(stack, firefox, sign_in, endpoint, ana):
    firefox.run("await bell.client.disable()")
    assert (ana.endpoints(), ana.preference("push")) == ([], False)
    eventually(lambda: endpoint not in stack.push_link.endpoints.values())

    stack.call("set_preferences", ana.id, {"push": True})  # As from another device.
    sign_in(ana)
    assert (firefox.subscription(), ana.endpoints()) == (None, [])


def test_logging_out_removes_this_device_alone(stack, firefox, endpoint, ana):
    phone = stack.sandbox.fcm.register()
    stack.call("register_device", ana.id, {"platform": "android", "token": phone})
    arrives(firefox, ana, "Private")

    firefox.run("await bell.client.logout()")

    eventually(ana.endpoints, [phone])
    assert ana.preference("push") is True
    assert firefox.subscription() is None
    eventually(firefox.notifications, [])
    assert firefox.run("return bell.client.inbox.items") == []


def test_logging_out_works_while_the_daemon_is_out_of_reach(stack, firefox, endpoint):
    stack.run(stack.network.cut)
    firefox.run("await bell.client.logout()")
    assert firefox.subscription() is None


def test_logging_out_does_not_wait_for_a_daemon_that_hangs(stack, firefox, endpoint):
    stack.network.latency = math.inf
    failures = firefox.run("""
        bell.client.reconcile().catch(() => {});
        const failures = [];
        const send = fetch;
        window.fetch = (url, options) => {
            const sent = send(url, options);
            sent.catch((error) => failures.push(error.name));
            return sent;
        };
        await bell.client.logout();
        return failures;
    """)
    assert "TimeoutError" not in failures
    assert firefox.subscription() is None
    stack.run(stack.network.cut)


def test_the_next_user_neither_gets_nor_inherits_the_pushes(firefox, sign_in, endpoint, ana, ben):
    sign_in(ben)
    assert (firefox.subscription(), ben.endpoints()) == (None, [])
    eventually(lambda: ana.notify("Private") or ana.endpoints(), [])
    assert firefox.notifications() == []


def test_two_users_on_a_page_pass_the_subscription_only_by_choice(
    firefox, sign_in, endpoint, ana, ben
):
    states = "return Promise.all([...bells].map((bell) => bell.client.pushState()))"
    sign_in(ben, ana)
    assert (firefox.run(states), firefox.subscription()) == (["off", "on"], endpoint)

    firefox.run("await bell.client.enable()")
    assert firefox.run(states) == ["on", "off"]
    assert ben.endpoints() == [firefox.subscription()] != [endpoint]


def test_a_tab_left_open_by_the_last_user_does_not_end_the_newcomers_pushes(
    stack, site, firefox, endpoint, ben
):
    site.supply_token = ben.token
    firefox.run(f"""
        const {{Tocsin}} = await import("{stack.url}/client/tocsin.js");
        const newcomer = new Tocsin({{tokenUrl: "/token"}});
        await newcomer.enable();
        newcomer.close();
        await bell.client.reconcile()""")
    assert ben.endpoints() == [firefox.subscription()]


def test_withdrawing_permission_removes_the_device(firefox, sign_in, endpoint, ana):
    firefox.set_permission(BLOCK)
    sign_in(ana)
    assert (firefox.run("return bell.client.pushState()"), ana.endpoints()) == ("denied", [])


def test_an_open_page_replaces_a_subscription_that_the_service_lost(stack, firefox, endpoint, ana):
    stack.run(stack.push_link.lose_subscriptions)
    eventually(lambda: ana.endpoints() not in ([], [endpoint]))
    arrives(firefox, ana, "On the new subscription")


def test_with_no_page_the_worker_replaces_it_through_the_token_url(stack, site, firefox, ana):
    site.supply_token = ana.token
    site.body = bell(token_url="/token")
    firefox.visit(site.url)
    firefox.run("await bell.client.enable()")
    before = ana.endpoints()
    firefox.visit(f"{site.url}/blank")

    stack.run(stack.push_link.lose_subscriptions)

    eventually(lambda: ana.endpoints() not in ([], before))
    arrives(firefox, ana, "On the worker’s subscription")
