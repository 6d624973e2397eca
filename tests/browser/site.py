"""The application that embeds the bell: its own origin, under a strict Content-Security-Policy."""

import contextlib
import html
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

WORKER = Path(__file__).parents[2] / "actors/api/client/sw.js"
STYLE = """
body { margin: 0; font-family: Inter, system-ui; color-scheme: light dark; min-height: 100vh;
  background: light-dark(#f6f7fa, #101116); color: CanvasText }
nav { display: flex; justify-content: end; align-items: center; gap: 8px; padding: 12px 24px }
"""


def bell(**attributes):
    pairs = (f'{key.replace("_", "-")}="{html.escape(text)}"' for key, text in attributes.items())
    return f"<tocsin-bell {' '.join(pairs)}></tocsin-bell>"


class Site:
    """Serves `files`, a token from `supply_token()` at /token, and `body` at any other path."""

    def __init__(self, port, tocsin_url):
        self.url = f"http://127.0.0.1:{port}"
        self.port = port
        self.tocsin_url = tocsin_url
        self.reset()

    def reset(self):
        self.body = ""
        self.lang = "en"
        self.supply_token = None
        self.is_down = False
        self.files = {
            "/sw.js": ("text/javascript", WORKER.read_text()),
            "/site.css": ("text/css", STYLE),
            "/offline": ("text/html", "<title>Offline</title><h1>You are offline</h1>"),
            "/blank": ("text/html", "<title>No bell here</title>"),
        }

    def answer(self, path):
        if path in self.files:
            return 200, *self.files[path]
        if path == "/token":
            if self.supply_token is None:
                return 401, "text/plain", "signed out"
            return 200, "application/json", json.dumps({"token": self.supply_token()})
        page = f"""<!doctype html><html lang="{self.lang}"><title>Acme</title>
            <meta name="viewport" content="width=device-width">
            <link rel="stylesheet" href="/site.css">
            <script type="module" src="{self.tocsin_url}/client/tocsin.js"></script>
            <nav>{self.body}</nav>"""
        return 200, "text/html", page

    @property
    def policy(self):
        return (
            f"default-src 'none'; script-src 'self' {self.tocsin_url}; style-src 'self'; "
            f"img-src 'self'; connect-src 'self' {self.tocsin_url}"
        )


@contextlib.contextmanager
def serving_site(listener, tocsin_url):
    site = Site(listener.getsockname()[1], tocsin_url)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if site.is_down:
                return
            status, kind, text = site.answer(urlsplit(self.path).path)
            with contextlib.suppress(ConnectionError):  # The page has been closed.
                self.send_response(status)
                self.send_header("Content-Type", f"{kind}; charset=utf-8")
                self.send_header("Cache-Control", "no-store")
                if kind == "text/html":
                    self.send_header("Content-Security-Policy", site.policy)
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(None, Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield site
        finally:
            server.shutdown()
            thread.join()
