"""Tokens, outages and the browser's limit on connections, in Chromium."""

from playwright.sync_api import expect

from tests.browser.site import bell
from tests.browser.stack import eventually

# A headless page is never hidden, so this plays the browser's part.
SET_HIDDEN = """(hidden) => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
OPEN_STREAMS = """async () => (await navigator.locks.query()).held
    .filter(({name}) => name.startsWith("tocsin:stream")).length"""


def test_what_happens_during_an_outage_is_replayed_without_a_reload(stack, page, visit, ana):
    ana.notify("Withdrawn", dedup_key=ana.id)
    visit(ana)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    stack.run(stack.network.cut)
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    ana.notify("Missed")
    stack.call("retract", ana.id)
    stack.run(stack.network.mend)

    expect(page.locator(".title")).to_have_text(["Missed"])
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()
    assert set(requests) == {f"{stack.url}/v1/me/stream"}


def test_the_list_shows_loading_then_failure_and_recovers(page, site, ana):
    ana.notify("One")
    held = []
    page.route("**/v1/me/inbox?*", lambda route: held.append(route))
    site.body = bell(token=ana.token(), service_worker="none")
    page.clock.install(time=0)
    page.clock.pause_at(1000)  # So that only the button can retry.
    page.goto(site.url)
    page.locator(".bell").click()
    expect(page.get_by_role("progressbar", name="Loading")).to_be_visible()

    eventually(lambda: page.title() and held)[0].abort()
    expect(page.get_by_text("Couldn’t load this")).to_be_visible()
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".title")).to_have_text(["One"])


def test_an_expired_token_is_replaced_from_the_token_url(page, site, ana):
    tokens = [ana.token(lasting=-3600), ana.token()]
    site.supply_token = lambda: tokens.pop(0)
    site.body = bell(token_url="/token", service_worker="none")
    page.goto(site.url)
    ana.notify("One")
    expect(page.locator(".badge")).to_have_text("1")
    assert tokens == []


def test_a_refused_token_says_so_until_a_function_supplies_a_good_one(page, site, ana):
    ana.notify("One")
    site.body = bell(token=ana.token(lasting=-3600), service_worker="none")
    page.goto(site.url)
    page.locator(".bell").click()
    expect(page.get_by_text("You’re signed out")).to_be_visible()

    supply = "(bell, token) => { bell.token = async () => `${token}\\n` }"
    page.locator("tocsin-bell").evaluate(supply, ana.token())
    expect(page.locator(".title")).to_have_text(["One"])


def test_another_users_token_replaces_the_whole_inbox(page, visit, ana, ben):
    ana.notify("For Ana")
    ben.notify("For Ben")
    ben.notify("Also for Ben")
    visit(ana)
    change = "(bell, token) => bell.setAttribute('token', token)"
    page.locator("tocsin-bell").evaluate(change, ben.token())
    expect(page.locator(".badge")).to_have_text("2")
    page.locator(".bell").click()
    expect(page.locator(".title")).to_have_text(["Also for Ben", "For Ben"])


def test_a_bell_keeps_to_its_workspace(page, visit, ana):
    visit(ana, workspace="acme")
    ana.notify("Theirs", workspace="globex")
    ana.notify("Ours", workspace="acme")
    expect(page.locator(".title")).to_have_text(["Ours"])


def test_more_bells_than_connections_all_stay_up_to_date(stack, page, site):
    users = [stack.user("Sam") for _ in range(8)]
    site.body = "".join(bell(token=user.token(), service_worker="none") for user in users)
    page.goto(site.url)
    page.wait_for_function(
        "() => [...document.querySelectorAll('tocsin-bell')].every((b) => b.client.inbox.loaded)"
    )

    for user in users:
        user.notify(f"For {user.id}")
    expect(page.locator(".badge")).to_have_text(["1"] * 8)

    page.locator(".bell").last.click()
    expect(page.locator(".title")).to_have_text([f"For {users[-1].id}"])
    page.get_by_role("button", name="Mark all read").click()
    eventually(users[-1].unread, [])


def test_a_hidden_tab_frees_its_connection_and_catches_up(page, visit, ana):
    visit(ana)
    eventually(lambda: page.evaluate(OPEN_STREAMS), 1)
    page.evaluate(SET_HIDDEN, True)
    eventually(lambda: page.evaluate(OPEN_STREAMS), 0)

    ana.notify("Meanwhile")
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator(".title")).to_have_text(["Meanwhile"])

    page.locator("tocsin-bell").evaluate("(bell) => bell.remove()")
    eventually(lambda: page.evaluate(OPEN_STREAMS), 0)


def test_events_survive_being_split_at_any_byte(stack, page, visit, ana):
    visit(ana)
    results = page.evaluate(
        """async ([url, text]) => {
            const {readEvents} = await import(url);
            const bytes = new TextEncoder().encode(text);
            const results = new Set();
            for (let at = 0; at < bytes.length; at++) {
                const body = new ReadableStream({start(stream) {
                    for (const part of [bytes.slice(0, at), bytes.slice(at)]) stream.enqueue(part);
                    stream.close();
                }});
                results.add(JSON.stringify(await Array.fromAsync(readEvents(body, () => {}))));
            }
            return [...results].map((result) => JSON.parse(result));
        }""",
        [
            f"{stack.url}/client/stream.js",
            "id: 1:2\r\n: hi\r\nevent: a\r\ndata: é🔔\u2028\r\n\r\ndata:x\ndata: y\n\ndata: cut",
        ],
    )
    assert results == [[{"id": "1:2", "event": "a", "data": "é🔔\u2028"}, {"data": "x\ny"}]]
