"""What operators are told of Slack and Telegram, and what the chaos audit makes of a chat."""

import httpx

from tests.chaos.audit_messengers import check_messengers
from tests.chaos.model import APP_URL, Model, Note, Series
from tests.chaos.report import Report
from tests.messengers.support import SETTLED, connect_both, showing
from tests.operator.browsing import HTTP, KEY
from tests.operator.test_reasons import console, rehearsed


async def test_the_dry_run_the_console_and_the_metrics_know_them(app, daemons, sandbox):
    slack, telegram = await connect_both(app, sandbox)
    await app.call("set_contact", "sam", "telegram", sandbox.telegram.chat().address)
    await app.call("set_preferences", "sam", {"telegram": False})
    daemon = await daemons.start(HTTP | {"push": {"active_delay": 600}})
    payload = {"users": ["sam", "tia"], "title": "Hello"}

    prospects = await rehearsed(daemon, "notify", payload)
    await app.call("mark_active", "tia")
    event = await app.send("notify", payload)
    await showing(sandbox, [slack], "Hello")
    await app.delivered()

    assert {
        (each["user_id"], each["medium"]): each["reason"] or each["note"]
        for each in prospects
        if each["medium"] in ("slack", "telegram")
    } == {
        ("sam", "slack"): f"to {slack.address}",
        ("sam", "telegram"): "telegram_off",
        ("tia", "telegram"): f"to {telegram.address}",
    }
    page = await console(daemon, event=event["id"])
    for words in f"to {slack.address}", "turned telegram off", "as they are active":
        assert words in page
    assert telegram.texts == []

    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await showing(sandbox, [telegram], "Hello")
    await app.until(SETTLED)
    await daemon.command("drain")  # An outcome is counted just after it is recorded.
    async with httpx.AsyncClient(auth=("", KEY), trust_env=False) as client:
        metrics = (await client.get(f"{daemon.url}/metrics")).text
    for medium in "slack", "telegram":
        assert f'tocsin_delivery_outcomes_total{{medium="{medium}",outcome="sent"}} 1' in metrics


async def test_the_audit_finds_a_chat_that_is_not_true(app, sandbox):
    live, gone = (Note(url=f"/a/{n}/", kind="k", at=n, payload={}) for n in (1, 2))
    gone.is_withdrawn = True
    chats = {"slack": sandbox.slack_api.team.member(), "telegram": sandbox.telegram.chat()}
    model = Model(series={"/a/0/": Series("/a/0/", {}, notes=[live, gone], chats=chats)})

    for shown, problem in [([live], None), ([], "lost message"), ([live, gone], "untrue")]:
        for chat in chats.values():
            chat.messages = {each.url: APP_URL + each.url for each in shown}
        await check_messengers(report := Report(), app, model, sandbox)

        assert [problem in str(each) for each in report.problems] == [True] * 2 * bool(problem)
