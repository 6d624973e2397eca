"""`set_user`'s attributes, and `recipient.attributes`."""

import json

import asyncpg
import pytest

from storage.fanout import facts
from storage.fanout.facts import RecipientRequest
from tests.support.batches import person, ripen, rows, subjects
from tests.support.catalog import Person, email
from tests.support.traffic import skipped

CATALOG = """
[[kinds.offer.in_app]]
group = "everyone"
title = "{{ recipient.attributes.plan | default('free') }} {{ recipient.attributes.org.city }}"

[[kinds.liked.in_app]]
user = "user"
batch = {}
title = "{{ batch.count }} for {{ recipient.attributes.plan }}"

[[kinds.liked.email]]
user = "user"
batch = {}
subject = "{{ batch.count }} for {{ recipient.attributes.plan }}"
text = "Hello"
"""


async def attributes(app, patch):
    await app.call("set_user", "ana", {"attributes": patch})
    return await app.value("select attributes from tocsin.users")


async def test_each_user_reads_their_own_and_a_bad_one_costs_only_its_user(app, sandbox, daemons):
    await person(app, "ana")
    await attributes(app, {"plan": "pro", "org": {"city": "Oslo"}})
    await app.call("set_user", "bo", {})
    await app.call("set_user", "cy", {"attributes": {"plan": ["a list cannot be printed"]}})
    await daemons.start(catalog=CATALOG)

    summary = await app.send("offer", {})
    assert await app.tuples("select user_id, title from tocsin.inbox order by 1") == [
        ("ana", "pro Oslo"),
        ("bo", "free"),
    ]
    assert await skipped(app, summary) == {"cy": "template_failed"}

    for key in "abc":
        await app.send("liked", {"user": "ana"}, dedup_key=key)
    await attributes(app, {"plan": "team"})
    await app.call("retract", "c")
    await app.until("select max(count) from tocsin.inbox", equals=2)
    await ripen(app)
    assert (await rows(app, "ana"))[0] == ("2 for team", 2, True)
    assert subjects(sandbox) == ["2 for team"]


async def test_they_are_merged_by_key(app):
    assert await attributes(app, {"a": [1, 2], "b": {"x": 1}}) == {"a": [1, 2], "b": {"x": 1}}
    assert await attributes(app, {"a": [1], "b": {}}) == {"a": [1], "b": {}}
    assert await attributes(app, {"b": None, "c": False}) == {"a": [1], "c": False}
    version = await app.value("select xmin::text from tocsin.user_records")
    assert await attributes(app, {"c": False, "d": None}) == {"a": [1], "c": False}
    assert await app.value("select xmin::text from tocsin.user_records") == version
    await app.call("set_user", "ana", {"name": "Ana"})
    assert await attributes(app, {}) == {"a": [1], "c": False}
    assert await attributes(app, None) is None


async def test_what_is_past_a_limit_is_refused_and_changes_nothing(app):
    full = {"a": "x" * (8192 - len('{"a": ""}'))}
    await attributes(app, full)
    for patch, error in [
        ({"b": 1}, "the limit is 8 KiB"),
        ({"a": json.loads("[" * 17 + "]" * 17)}, "nested more than 16"),
        ({"a": ["text", {"n": -(10**400)}]}, "too large"),
        ([1], "must be of type object"),
    ]:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=error):
            await attributes(app, patch)
    assert await attributes(app, {}) == full


async def test_only_a_text_that_reads_them_has_them_loaded(app, database):
    assert not email({"attributes": 1}, text="{{ attributes }}").reads_attributes
    assert not email({}, text="{{ recipient.name }}").reads_attributes
    assert email({}, text="{{ recipient.attributes.a }}").reads_attributes
    assert email({}, reply_to="{{ recipient.attributes.agent }}").reads_attributes
    plain = email({})
    assert plain.render(Person(attributes='{"a": 1}')) is plain.render(Person())

    await attributes(app, {"a": "x" * 100})
    await app.call("set_user", "bo", {})
    without = RecipientRequest("everyone", size=10, most_text=100)
    loading = without._replace(with_attributes=True)
    bare, loaded = await facts.recipients(database, [without, loading])
    assert [who.attributes for who in bare] == [None, None]
    # They count towards the bytes of a page.
    assert [json.loads(who.attributes) for who in loaded] == [{"a": "x" * 100}]
    assert loading.is_cut_short(loaded)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ a.none }}{{ a.lacking }}{{ a.lacking.title[0] }}{{ a.lacking.upper() }}", ""),
        (
            "{{ a.lacking is defined }} {{ a.lacking is none }} {{ a.n is defined }}",
            "false true true",
        ),
        ("{{ a.lacking | date }}{{ a.lacking | join(',') }}{{ a.n | default(0) + 1 }}", "3"),
        ("{% for each in a.items %}{{ each.name }}{{ each.lacking }}{% endfor %}", "one"),
    ],
)
def test_an_attribute_that_is_not_there_is_null(source, text):
    envelope = email({}, text="{% set a = recipient.attributes %}" + source)
    stored = json.dumps({"none": None, "n": 2, "items": [{"name": "one"}]})
    assert envelope.render(Person(attributes=stored)).body == text
