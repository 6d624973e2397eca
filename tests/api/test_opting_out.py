import re

import pytest

from actors.api.routes.unsubscribe_page import preferred_language
from actors.rules.parsing.addresses import address_hash
from actors.rules.tokens.unsubscribe import sign_token
from tests.support.api import assert_problem, resend_hook

ANA = address_hash("ana@example.org")
ONE_CLICK = {"List-Unsubscribe": "One-Click"}
UNSUBSCRIBES = "select address_hash, category from tocsin.unsubscribes"
SUPPRESSIONS = "select address_hash, reason from tocsin.suppressions"


async def link(app, category):
    key = await app.value("select signing_key from tocsin.installation")
    return f"/unsubscribe/{sign_token(key, ANA, category)}"


async def press_button(api, page):
    [action] = re.findall('<form method="post" action="(.*?)"', page.text)
    return await api.post(page.url.join(action))


async def test_the_page_changes_nothing_until_its_button_is_pressed(api, app):
    page = await api.get(await link(app, "<b>news</b>"))
    assert "&lt;b&gt;news" in page.text
    assert await app.tuples(UNSUBSCRIBES) == []

    page = await press_button(api, page)
    assert await app.tuples(UNSUBSCRIBES) == [(ANA, "<b>news</b>")]
    assert "Undo" in (await api.get(page.url.join("?undo=true"))).text
    assert len(await app.tuples(UNSUBSCRIBES)) == 1

    page = await press_button(api, page)
    assert "subscribed again" in page.text
    assert await app.tuples(UNSUBSCRIBES) == []


async def test_one_click_takes_either_kind_of_form_and_may_be_repeated(api, app):
    del api.headers["Authorization"]
    multipart = {"files": {"List-Unsubscribe": (None, "One-Click")}}
    for category, form in ("news", {"data": ONE_CLICK}), (None, multipart), (None, {}):
        assert (await api.post(await link(app, category), **form)).status_code == 200
    assert sorted(await app.tuples(UNSUBSCRIBES)) == [(ANA, ""), (ANA, "news")]


async def test_a_damaged_link_says_so_in_the_readers_language(api, app):
    for path in (await link(app, "news"))[:-2], "/unsubscribe/é%00":
        page = await api.post(path, data=ONE_CLICK, headers={"Accept-Language": "fr-CA"})
        assert page.status_code == 404
        assert "Ce lien ne fonctionne pas" in page.text
    assert await app.tuples(UNSUBSCRIBES) == []


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("", None),
        ("FR-fr", "FR-fr"),
        ("en-GB,en;q=0.9,fr;q=0.8", "en-GB"),
        ("de, en;q=0.2, fr; q=0.5", "fr"),
        ("fr;q=0", None),
        ("fry, fr;q=x", None),
    ],
)
def test_the_language_follows_accept_language(header, language):
    assert preferred_language(header, ["en", "fr"]) == language


async def test_only_a_permanent_bounce_or_a_complaint_suppresses(api, app):
    for kind, data in [
        ("email.bounced", {"to": ["full@example.org"], "bounce": {"type": "Transient"}}),
        ("email.delivered", {"to": ["fine@example.org"]}),
        ("email.bounced", None),
        ("email.complained", {"to": [7, "nonsense", "\ud800\0@example.org"]}),
        ("email.bounced", {"to": ["Ana <ANA@Example.org>"], "bounce": {"type": "Permanent"}}),
        ("email.complained", {"to": ["ana@example.org"]}),
        ("email.complained", {"to": ["bob@example.org"]}),
    ]:
        assert (await resend_hook(api, {"type": kind, "data": data})).status_code == 200
    assert dict(await app.tuples(SUPPRESSIONS)) == {
        ANA: "bounce",
        address_hash("bob@example.org"): "complaint",
    }


async def test_a_hook_needs_a_fresh_signature_of_its_own_body(api, app):
    event = {"type": "email.complained", "data": {"to": ["ana@example.org"]}}
    genuine = (await resend_hook(api, {"type": "email.sent"})).request.headers
    signature = {name: value for name, value in genuine.items() if name.startswith("svix-")}
    for response in [
        await api.post("/v1/hooks/resend", json=event),
        await api.post("/v1/hooks/resend", json=event, headers=signature),
        await api.post("/v1/hooks/resend", headers=signature | {"svix-signature": b"v1,\xff"}),
        await resend_hook(api, event, secret="whsec_" + "A" * 32),
        await resend_hook(api, event, age=600),
    ]:
        assert_problem(response, 401, "signature")
    assert await app.tuples(SUPPRESSIONS) == []
