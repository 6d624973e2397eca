import shlex

import pytest
from playwright.sync_api import expect, sync_playwright

from supervision import bridge
from tests.browser.namespace import program
from tests.browser.site import bell
from tests.browser.stack import PATIENCE, running_stack
from tests.support.database import administer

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
def page(chromium, site):
    """Fails its test on an uncaught error or a breach of the Content-Security-Policy."""
    context = chromium.new_context(timezone_id="Europe/Paris", reduced_motion="reduce")
    context.set_default_timeout(PATIENCE * 1000)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def visit(page, site):
    """Loads a page with a bell for that user, and opens its panel."""

    def visit(user, **attributes):
        site.body = bell(token=user.token(), **{"service_worker": "none"} | attributes)
        page.goto(site.url)
        page.locator(".bell").click()
        expect(page.locator(".panel")).to_be_visible()
        expect(page.locator(".skeleton")).to_have_count(0)

    return visit
