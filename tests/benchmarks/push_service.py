"""nginx as a push service. It reads each push whole, and logs when it accepted it."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from actors.media.email.settings import EmailSettings
from commands.sandbox.serving.network import Authority
from tests.benchmarks.processes import free_port, until
from tests.benchmarks.report import BenchmarkError, expect

ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
CONFIGURATION = """
load_module %(module)s;
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    log_format pushes '$msec $status $server_protocol $uri';
    access_log pushes.log pushes buffer=64k flush=20ms;
    keepalive_requests 100000000;
    map "$request_method $http_content_encoding $http_ttl $content_length $http_authorization"
        $malformed { "~^POST aes128gcm [0-9]+ [0-9]{3,4} vapid t=" 0; "~ Bearer re_" 0;
            "~^POST   [0-9]+ $" 0;  # A webhook's call.
            default 1; }
    server {
        listen 127.0.0.1:%(port)d ssl http2;
        ssl_protocols TLSv1.3;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        if ($malformed) { return 400; }
        location /instant/ { echo_status 201; echo_read_request_body; echo -n ""; }
        location /warm-up/ { access_log off; echo_status 201; echo_read_request_body; echo -n ""; }
        # Resend's answer to a full batch of emails.
        location /resend/ { access_log off; echo_read_request_body; echo '%(batch_reply)s'; }
        location /webhook/ {
            client_body_buffer_size 1m;
            echo_status 201; echo_read_request_body; echo_sleep 0.05; echo -n "";
        }
        location /slow/ { echo_status 201; echo_read_request_body; echo_sleep 0.1; echo -n ""; }
    }
}
"""


class PushService:
    def __init__(self, port, ca_file, log):
        self.origin = f"https://127.0.0.1:{port}"
        self.ca_file = ca_file
        self._log = log
        self._written = b""

    def forget(self):
        self._log.read()
        self._written = b""

    def count(self, holding=b"\n"):
        self._written += self._log.read()
        return self._written.count(holding)

    async def wait_for(self, count, watch=lambda: None):
        """Polls seldom, which costs no accuracy: the times are nginx's own."""

        async def arrived():
            watch()
            return self.count() >= count

        await until(f"{count} pushes", arrived, every=0.1)

    def last_accepted(self, count):
        """When the last of so many calls was accepted, having checked that each was."""
        expect("calls received and accepted", (self.count(), self.count(b" 201 ")), (count, count))
        return float(self._written.splitlines()[-1].split()[0])

    def accepted(self, users, protocol):
        """When each user's push was accepted, having checked that each got exactly one."""
        expect("pushes received", self.count(), len(users))
        times = {}
        for line in self._written.decode().splitlines():
            at, status, version, path = line.split()
            expect("the push service's answer", (status, version), ("201", protocol))
            times[path.rpartition("/")[2]] = float(at)
        expect("users without a push", len(set(users) - set(times)), 0)
        return times


@contextmanager
def running_push_service(directory):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program or not ECHO_MODULE.exists():
        raise BenchmarkError("install nginx and its echo module (libnginx-mod-http-echo)")
    authority, port = Authority(directory), free_port()
    (directory / "server.pem").write_text(authority.server_pem)
    batch_reply = json.dumps({"data": [{"id": "sent"}] * EmailSettings().batch_size})
    values = {"module": ECHO_MODULE, "port": port, "batch_reply": batch_reply}
    (directory / "nginx.conf").write_text(CONFIGURATION % values)
    with subprocess.Popen([program, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            while not _listens(port):
                expect("nginx's exit status", nginx.poll(), None)
                time.sleep(0.01)
            with (directory / "pushes.log").open("rb") as log:
                yield PushService(port, authority.ca_file, log)
        finally:
            nginx.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
