"""Draws the unsubscribe page, in the brand of the mail and the language of the browser."""

import re
from collections.abc import Collection
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from actors.api.calls import Call, Services
from actors.rules.localization import locales
from actors.rules.localization.wording import Words
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.text.colors import palette
from storage.directory.opt_outs import SuppressionStatus
from storage.records import Brand, Subscription

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src https: http: data:;"
        " form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # The logo's host must not learn the token.
    "Vary": "Accept-Language",
    "X-Content-Type-Options": "nosniff",
}
MOST_LANGUAGES = 20

_LANGUAGE = re.compile(r"\s*([\w-]+)\s*(?:;\s*q=([01](?:\.[0-9]*)?)\s*)?", re.IGNORECASE)
_PAGE = Environment(
    autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
).from_string(
    (files("actors.api.routes") / "templates" / "unsubscribe.html").read_text(encoding="utf-8")
)


def subscription_page(
    call: Call,
    state: str,
    subscription: Subscription,
    status: SuppressionStatus,
    *,
    everywhere: bool,
) -> Response:
    """`state` is `ask`, `done`, `undone`, or `off` if a preference stops the mail all the same.

    `everywhere` says that it goes past the workspace.
    """
    request, services = call.request, call.services
    catalog, workspace, category = services.catalog, status.workspace, subscription.category
    locale = _locale(request, services, catalog.category(category).label)
    words = catalog.wording.words(locale)
    usual_sender = _sender_name(services.email_from, catalog.brand)
    is_for_workspace = subscription.workspace is not None and not everywhere
    sender = (
        _sender_name(workspace.email_from, workspace.brand) if is_for_workspace else usual_sender
    )
    emails = words.say("unsubscribe_these_emails")
    if category:
        emails = words.say("unsubscribe_emails", category=catalog.label(category, locale))
    if sender:
        emails = words.say("unsubscribe_from", emails=emails, sender=sender)
    elif is_for_workspace:
        emails = words.say("unsubscribe_from_here", emails=emails)
    if everywhere:
        emails = words.say("unsubscribe_from_everywhere", emails=emails)

    button = "unsubscribe_undo" if state == "done" else "unsubscribe_button"
    text = words.say(f"unsubscribe_{state}_text", emails=emails)
    if category in catalog.defaults.locked:  # It was not when the mail was sent.
        state, text, button = "locked", words.say("unsubscribe_locked_text", emails=emails), ""
    elif state in ("undone", "off") and status.suppressed_for:
        state, text = "blocked", words.say("unsubscribe_blocked_text")
    brand = workspace.brand.over(catalog.brand)
    page = _render(
        request,
        words,
        brand._replace(name=brand.name or sender or usual_sender),
        state,
        text=text,
        description=catalog.in_locale(catalog.category(category).description, locale),
        button=button,
        undoes=state == "done",
        everywhere=everywhere,
        offers_everywhere=subscription.shares_sender
        and not everywhere
        and state in ("ask", "done"),
    )
    return HTMLResponse(page, headers=HEADERS)


def failure_page(request: Request, services: Services, problem: Response) -> Response:
    """Stands in for a problem's JSON, and keeps its status. It asks nothing of the database."""
    state = "unavailable" if problem.status_code >= 500 else "invalid"
    words = services.catalog.wording.words(_locale(request, services))
    page = _render(
        request,
        words,
        services.catalog.brand,
        state,
        text=words.say(f"unsubscribe_{state}_text"),
        description=None,
        button="unsubscribe_retry" if state == "unavailable" else "",
        undoes=request.query_params.get("undo") == "true",
        everywhere=request.query_params.get("everywhere") == "true",
        offers_everywhere=False,
    )
    kept = {
        name: problem.headers[name] for name in ("allow", "retry-after") if name in problem.headers
    }
    return HTMLResponse(page, problem.status_code, HEADERS | kept)


def preferred_language(accept_language: str, offered: Collection[str]) -> str | None:
    """The browser's most wanted locale of those that something is `offered` for."""
    matches = map(_LANGUAGE.fullmatch, accept_language.split(",")[:MOST_LANGUAGES])
    wishes = [(match[1], float(match[2] or 1)) for match in matches if match]
    for locale, weight in sorted(wishes, key=lambda wish: -wish[1]):
        if weight and locales.choose(offered, locale, default=locale):
            return locale
    return None


def _sender_name(email_from: str | None, brand: Brand) -> str | None:
    sender = NamedAddress.parse(email_from)
    return (sender.name or brand.name or sender.domain) if sender else brand.name


def _locale(request: Request, services: Services, also: Collection[str] = ()) -> str | None:
    offered = [*services.catalog.wording.languages, *also]
    return preferred_language(request.headers.get("accept-language", ""), offered)


def _render(request: Request, words: Words, brand: Brand, state: str, **parts: object) -> str:
    colors = palette(brand.color)
    return _PAGE.render(
        words=words,
        brand=brand,
        state=state,
        color=colors.button,
        on_color=colors.button_text,
        follows_a_press=request.method == "POST"
        or bool({"undo", "everywhere"} & request.query_params.keys()),
        **parts,
    )
