import shlex

import pytest
from playwright.sync_api import expect, sync_playwright

from supervision import bridge
from tests.browser.namespace import program
from tests.browser.site import bell
from tests.browser.stack import PATIENCE, running_stack
from tests.support.database import administer

PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="package")
def stack(cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    bridge.run(administer, cluster, f"create database {directory.name} template migrated")
    with running_stack(cluster.url_for(directory.name), directory) as stack:
        yield stack


@pytest.fixture
def site(stack):
    stack.site.reset()
    stack.run(stack.network.mend)
    return stack.site


@pytest.fixture
def ana(stack):
    return stack.user("Ana")


@pytest.fixture
def ben(stack):
    return stack.user("Ben")


# Not for the session: Playwright keeps an asyncio loop running, in the way of other tests' own.
@pytest.fixture(scope="package")
def chromium(stack, tmp_path_factory):
    launcher = tmp_path_factory.mktemp("chromium") / "launch"
    command = shlex.join([*stack.namespace.enter, program("chromium", "chromium")])
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o700)
    with sync_playwright() as playwright:
        names = "--host-resolver-rules=MAP insecure.test 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=launcher, args=[names])
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, site, request):
    """Fails its test on an uncaught error or a breach of the Content-Security-Policy."""
    device = PHONE if "phone" in request.fixturenames else {}
    context = chromium.new_context(timezone_id="Europe/Paris", reduced_motion="reduce", **device)
    context.set_default_timeout(PATIENCE * 1000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def phone():
    """Gives `page` a small touch screen."""


@pytest.fixture
def visit(page, site):
    """Loads a page with a bell for that user, and opens its panel."""

    def visit(user, tab=page, path="/", **attributes):
        identity = {} if "token_url" in attributes else {"token": user.token()}
        site.supply_token = user.token
        site.body = bell(**identity | {"service_worker": "none"} | attributes)
        tab.goto(site.url + path)
        tab.locator(".bell").click()
        expect(tab.locator(".panel")).to_be_visible()
        expect(tab.locator(".skeleton")).to_have_count(0)
        return tab

    return visit


@pytest.fixture
def preferences(visit, ana):
    """Opens Ana's."""

    def show(**options):
        tab = visit(ana, **options)
        tab.get_by_role("button", name="Preferences").click()
        expect(tab.get_by_role("switch", name="Email")).to_be_visible()
        return tab

    return show
