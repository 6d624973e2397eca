"""Renders the console's templates. Links are relative, for proxies."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from actors.reports.reasons import LABELS, in_words
from actors.rules.text.phrasing import duration, moment

TITLES = {401: "The console is locked", 404: "There is nothing here", 503: "Try again in a moment"}


def page(template: str, status_code: int = 200, **values: object) -> Response:
    policy = (
        f"default-src 'none'; style-src {_allowed('console.css')}; "
        f"script-src {_allowed('live.js')}; connect-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return HTMLResponse(_templates().get_template(template).render(values), status_code, headers)


def link(**parameters: object) -> str:
    return "?" + urlencode({name: each for name, each in parameters.items() if each is not None})


@cache
def _inline(name: str) -> Markup:
    return Markup((files("actors.api.console") / "templates" / name).read_text(encoding="utf-8"))


def _allowed(name: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_inline(name).encode()).digest()).decode()}'"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("actors.api.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.globals.update(inline=_inline, media=LABELS, link=link)
    environment.filters.update(moment=moment, age=_age, number=_number, in_words=in_words)
    return environment


def _age(seconds: float | None) -> str:
    return "–" if seconds is None else duration(seconds)


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 1):g}"


def is_browsing(request: Request) -> bool:
    is_api = request.scope["path"].startswith("/v1/")
    return not is_api and "text/html" in request.headers.get("accept", "")


def error_page(request: Request, problem: Response) -> Response:
    status, body = problem.status_code, json.loads(bytes(problem.body))
    detail = body["detail"]
    if detail == body["title"] == "Not Found":
        detail = "this is a Tocsin daemon, and it has no page at this address"
    console = "../" * (request.scope["path"].count("/") - 1) + "console"
    title = TITLES.get(status, "That cannot be shown")
    response = page("error.html", status, title=title, detail=detail, console=console)
    for name in "WWW-Authenticate", "Retry-After", "Allow":
        if name in problem.headers:
            response.headers[name] = problem.headers[name]
    return response
