"""The service worker in Chromium, which cannot subscribe offline but can be handed a push."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.site import bell
from tests.browser.stack import eventually

SCRIPTS = """async () => (await navigator.serviceWorker.getRegistrations())
    .map(({active}) => active?.state === "activated" && new URL(active.scriptURL).pathname)"""
SHOWN = """async () => (await (await navigator.serviceWorker.ready).getNotifications())
    .map(({title, icon, badge, data}) => ({title, icon, badge, url: data.url}))"""
# Listing notifications while one is being shown makes Chromium forget it, so we count instead.
COUNT_SHOWN = """() => {
    const show = registration.showNotification.bind(registration);
    self.shown = 0;
    registration.showNotification = (...args) => show(...args).then(() => void self.shown++);
}"""
# Only a person can click a notification, or give a worker the right to focus a window.
CLICK = """(action) => {
    WindowClient.prototype.focus = async () => {};
    const click = new NotificationEvent("notificationclick", {notification, action});
    dispatchEvent(Object.assign(click, {waitUntil() {}}));
}"""
# Only an installed site has a badge.
RECORD_BADGE = "() => { navigator.setAppBadge = async (count) => void (self.badge = count) }"
OWN_PUSHES = """async (_, user) => {
    const {remember} = await import(new URL("worker.js", document.scripts[0].src));
    await remember("owner", {user});
}"""
RECONCILE = "() => document.querySelector('tocsin-bell').client.reconcile()"


@pytest.fixture
def install(page, site, ana):
    def install(script="/sw.js"):
        site.body = bell(token=ana.token(), service_worker=script)
        page.goto(site.url)
        page.evaluate(RECONCILE)

    return install


@pytest.fixture
def push(page, site):
    """Hands the worker one push for each URL, and returns the notifications in order."""
    page.context.grant_permissions(["notifications"])

    def push(urls, tag="tocsin-{}", prepare="() => {}", shown=None, **fields):
        devtools = page.context.new_cdp_session(page)
        found = []
        devtools.on(
            "ServiceWorker.workerRegistrationUpdated",
            lambda update: found.extend(update["registrations"]),
        )
        devtools.send("ServiceWorker.enable")
        eventually(lambda: page.title() and found)
        target = {"origin": site.url, "registrationId": found[0]["registrationId"]}
        worker = page.context.service_workers[-1]
        worker.evaluate(COUNT_SHOWN)
        worker.evaluate(prepare)
        for number, url in enumerate(urls):
            content = {"title": str(number), "tag": tag.format(number), "data": {"url": url}}
            message = target | {
                "data": json.dumps({"notification": content | (shown or {})} | fields)
            }
            devtools.send("ServiceWorker.deliverPushMessage", message)
        eventually(lambda: worker.evaluate("self.shown"), len(urls))
        return sorted(page.evaluate(SHOWN), key=lambda shown: int(shown["title"]))

    return push


def test_a_click_leads_where_the_daemon_resolved_the_url(site, install, push):
    install()
    pushed = push(["/orders/7", "//example.org", None], shown={"navigate": f"{site.url}/app/7"})
    paths = [shown["url"].removeprefix(site.url) for shown in pushed]
    assert paths == ["/app/7", "/dashboard", "/dashboard"]


def test_a_url_that_leaves_the_site_gives_way_to_the_fallback(site, install, push):
    own = ["/inbox?a=1#b", "inbox", f"{site.url}/inbox"]
    foreign = [
        "https://example.org/",
        "//example.org",
        "/\\example.org",
        "\\\\example.org",
        "/\t/example.org",
        " javascript:alert(1)",
        "data:text/html,x",
        f"blob:{site.url}/1",
        f"{site.url}@example.org/",
        f"http://user@127.0.0.1:{site.port}/",
        f"https://127.0.0.1:{site.port}/",
        "http://[",
        "",
        None,
        {"href": "/inbox"},
    ]
    install()
    like_older_ios = "() => { delete URL.canParse; delete URL.parse }"
    pushed = push(own + foreign, prepare=like_older_ios)
    paths = [shown["url"].removeprefix(site.url) for shown in pushed]
    assert paths == ["/inbox?a=1#b", "/inbox", "/inbox"] + ["/dashboard"] * len(foreign)


def test_a_push_shows_its_image_and_an_action_opens_its_own_url(page, site, install, push):
    install()
    actions = [
        {"action": "0", "title": "Accept", "navigate": "/accept"},
        {"action": "1", "title": "Away", "navigate": "https://example.org/"},
    ]
    push(["/invite"], shown={"image": f"{site.url}/picture.svg", "actions": actions})
    worker = page.context.service_workers[-1]
    shown = worker.evaluate("""async () => {
        [self.notification] = await registration.getNotifications();
        return [notification.image, ...notification.actions.map(({title}) => title)];
    }""")
    assert shown == [f"{site.url}/picture.svg", "Accept", "Away"]

    for action, path in ("0", "/accept"), ("1", "/dashboard"), ("", "/invite"):
        worker.evaluate(CLICK, action)
        expect(page).to_have_url(site.url + path)


def test_the_app_badge_follows_pushes_then_reads_and_goes_at_logout(page, install, push, ana):
    page.add_init_script(f"({RECORD_BADGE})()")
    ana.fill_inbox(2)
    install()
    expect(page.locator(".badge")).to_have_text("2")
    element = page.locator("tocsin-bell")
    element.evaluate(OWN_PUSHES, ana.id)

    push(["/"], prepare=RECORD_BADGE, app_badge=3)
    eventually(lambda: page.context.service_workers[-1].evaluate("self.badge"), 3)
    element.evaluate("({client: {inbox}}) => inbox.markRead([inbox.items[0].id])")
    eventually(lambda: page.evaluate("self.badge"), 1)
    element.evaluate("(bell) => bell.client.logout()")
    assert page.evaluate("self.badge") == 0


def test_the_default_icon_and_badge_are_images(page, site, install, push):
    install()
    [shown] = push(["/"], tag="any-{}")
    page.goto("about:blank")
    measure = """async (src) => {
        const image = Object.assign(new Image(), {src});
        await image.decode();
        return image.width;
    }"""
    assert [page.evaluate(measure, shown[name]) for name in ("icon", "badge")] == [128, 72]


def test_an_applications_own_worker_can_import_it_with_options(stack, site, install, push):
    site.files["/app-worker.js"] = (
        "text/javascript",
        f"""self.TOCSIN = {{fallback: "/home", icon: "/logo.png"}};
        importScripts("{stack.url}/client/sw.js");""",
    )
    install("/app-worker.js")
    [shown] = push(["//example.org"])
    assert (shown["url"], shown["icon"]) == (f"{site.url}/home", f"{site.url}/logo.png")


def test_an_applications_own_worker_is_never_replaced(page, site, ana):
    site.files["/app-worker.js"] = ("text/javascript", "")
    page.goto(f"{site.url}/blank")
    page.evaluate("async () => { await navigator.serviceWorker.register('/app-worker.js') }")
    site.body = bell(token=ana.token())
    page.goto(site.url)

    assert "importScripts" in page.evaluate(f"{RECONCILE}.catch((error) => error.message)")
    eventually(lambda: page.evaluate(SCRIPTS), ["/app-worker.js"])


def test_offline_it_serves_the_offline_page_and_the_latest_assets(page, site, install):
    read = "async () => (await fetch('/app.css')).text()"
    site.files["/app.css"] = ("text/css", "/* old */")
    install("/sw.js?offline=/offline&asset=/app.css")
    page.wait_for_function("() => navigator.serviceWorker.controller")
    site.files["/app.css"] = ("text/css", "/* new */")
    assert page.evaluate(read) == "/* new */"
    cached = "async () => (await caches.match('/app.css')).text()"
    eventually(lambda: page.evaluate(cached), "/* new */")

    site.is_down = True
    page.goto(f"{site.url}/some/page")
    expect(page.get_by_role("heading")).to_have_text("You are offline")
    assert page.evaluate(read) == "/* new */"

    site.is_down = False
    page.reload()
    expect(page).to_have_title("Acme")


def test_development_mode_removes_only_its_own_worker_and_caches(page, site, install, visit, ana):
    site.files["/shop/worker.js"] = ("text/javascript", "")
    install("/sw.js?offline=/offline")
    page.evaluate("""async () => {
        await navigator.serviceWorker.register("/shop/worker.js");
        await caches.open("shop");
    }""")
    assert page.evaluate("() => caches.keys()") == ["tocsin-offline", "shop"]

    visit(ana, service_worker="/sw.js", development="")

    eventually(lambda: page.evaluate(SCRIPTS), ["/shop/worker.js"])
    eventually(lambda: page.evaluate("() => caches.keys()"), ["shop"])
    page.get_by_role("button", name="Preferences").click()
    expect(page.get_by_role("switch", name="Off in development mode")).to_be_disabled()


def test_an_insecure_page_has_a_live_inbox_but_no_push(page, site, ana):
    site.body = bell(token=ana.token())
    page.goto(f"http://insecure.test:{site.port}")
    page.locator(".bell").click()
    expect(page.get_by_text("You’re all caught up")).to_be_visible()
    ana.notify("One")
    expect(page.locator(".title")).to_have_text(["One"])

    assert page.locator("tocsin-bell").evaluate("(bell) => bell.client.supported") is False
    page.get_by_role("button", name="Preferences").click()
    expect(page.get_by_role("switch", name="Not available in this browser")).to_be_disabled()


def test_permission_is_asked_for_only_on_enabling(page, install, ana):
    page.add_init_script("""window.asked = 0;
        Notification.requestPermission = async () => (window.asked++, "denied")""")
    install()
    assert page.evaluate("() => asked") == 0

    enable = "(bell) => bell.client.enable().catch((error) => error.code)"
    assert page.locator("tocsin-bell").evaluate(enable) == "denied"
    assert page.evaluate("() => asked") == 1
    assert ana.endpoints() == []
