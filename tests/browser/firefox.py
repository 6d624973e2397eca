"""Headless Firefox in the namespace, driven through Marionette."""

import contextlib
import json
import os
import signal
import subprocess
import warnings

from tests.browser.namespace import program
from tests.browser.stack import PATIENCE, eventually

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "'telnetlib' is deprecated", DeprecationWarning)
    from marionette_driver.marionette import Marionette

PREFERENCES = {
    "marionette.port": 0,
    "dom.push.connection.enabled": True,
    "dom.push.testing.allowInsecureServerURL": True,
    "dom.push.retryBaseInterval": 50,
    "dom.push.maxQuotaPerSubscription": 1000,
    "permissions.default.desktop-notification": 1,
    "alerts.useSystemBackend": False,
    # With only loopback Firefox would call itself offline, and never reach the push service.
    "network.manage-offline-status": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}

RUN = """
const [done] = [...arguments].slice(-1);
const bells = document.querySelectorAll("tocsin-bell");
const [bell] = bells;
(async () => { %s })().then((value) => done({value}), (error) => done({error: String(error)}));
"""

ALERTS = '[...Services.wm.getEnumerator("alert:alert")]'


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def visit(self, url):
        self.driver.navigate(url)

    def run(self, body):
        """The body of an async function, in the page, with `bell` and `bells` at hand."""
        result = self.driver.execute_async_script(RUN % body, sandbox=None)
        assert "error" not in result, result["error"]
        return result.get("value")

    def click(self, selector):
        """A real click, inside the first bell."""
        find = f"return bell.shadowRoot.querySelector({json.dumps(selector)})"
        eventually(lambda: self.run(find)).click()

    def subscription(self):
        return self.run("""
            const worker = await navigator.serviceWorker.getRegistration();
            return (await worker?.pushManager.getSubscription())?.endpoint""")

    def notifications(self):
        return self.run("""
            const shown = await (await navigator.serviceWorker.ready).getNotifications();
            return shown.map(({title, body, data}) => ({title, body, url: data.url}))""")

    def in_chrome(self, script):
        with self.driver.using_context("chrome"):
            return self.driver.execute_script(script)

    def tabs(self):
        return self.in_chrome("return gBrowser.browsers.map((tab) => tab.currentURI.spec)")

    def click_notification(self, title):
        eventually(
            lambda: self.in_chrome(f"""
                const alert = {ALERTS}.find(({{document}}) => document.readyState === "complete"
                    && document.getElementById("alertTitleLabel")?.value === {json.dumps(title)});
                alert?.document.getElementById("alertBox").click();
                return Boolean(alert)""")
        )

    def set_permission(self, value):
        self.driver.set_pref("permissions.default.desktop-notification", value)


@contextlib.contextmanager
def running_firefox(stack, profile):
    preferences = PREFERENCES | {"dom.push.serverURL": stack.push_link.url}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    # So that Firefox does not outlive a test run that is killed.
    command = [*stack.namespace.enter, program("setpriv", "util-linux"), "--pdeathsig=KILL"]
    command += [program("firefox-esr", "firefox-esr")]
    command += ["--headless", "--marionette", "--remote-allow-system-access", "--profile", profile]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(profile),
        "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
    }
    with (
        (profile / "firefox.log").open("w") as log,
        subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, process_group=0
        ) as child,
    ):
        try:
            announced = profile / "MarionetteActivePort"
            port = eventually(lambda: announced.exists() and announced.read_text(), patience=90)
            driver = Marionette(port=stack.reach_inside(int(port)), socket_timeout=2 * PATIENCE)
            driver.start_session()
            driver.timeout.script = PATIENCE
            yield Firefox(driver)
            driver.delete_session()
        finally:
            os.killpg(child.pid, signal.SIGKILL)
