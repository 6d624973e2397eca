"""The manual's Node example, whose queries are run against a real database."""

import json
import re

import asyncpg
import pytest
import trio

from tests.browser.namespace import program
from tests.support.daemon import ROOT

[EXAMPLE] = re.findall(r"```js\n(.*?)```", (ROOT / "docs/integrating.md").read_text(), re.DOTALL)
# As `pg` does, it sends an object as JSON.
CALLER = """
const sent = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
const query = async (sql, values = []) => console.log(JSON.stringify([sql, ...values.map(sent)]));
await ship({ query }, { id: 7, customerId: "ana", note: "ab\\0" + "🎁".repeat(60) + "!" });
await enqueue({ query }, "notify", { user: "ana", title: "Cut " + "🎁".slice(0, 1) });
"""


async def test_text_cut_through_an_emoji_does_not_abort_the_transaction(app):
    script = EXAMPLE + CALLER
    done = await trio.run_process(
        [program("node", "nodejs"), "--input-type=module", "-e", script], capture_stdout=True
    )
    await app.execute("create table orders (id int, status text)")

    for sql, *values in map(json.loads, done.stdout.splitlines()):
        await app.execute(sql.replace("$2", "$2::text::jsonb"), *values)

    texts = "select coalesce(payload->>'body', payload->>'title') from tocsin.events"
    assert set(await app.column(texts)) == {"ab" + "🎁" * 48 + "\ufffd", "Cut \ufffd"}


@pytest.mark.parametrize("text", ["\ud83c", "\0"], ids=["surrogate", "nul"])
async def test_postgresql_refuses_what_the_example_cleans(app, text):
    with pytest.raises(asyncpg.DataError):
        await app.execute("select tocsin.enqueue('k', $1::text::jsonb)", json.dumps({"a": text}))
