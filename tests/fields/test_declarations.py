"""A kind's `fields`: what they refuse in a catalog and in a payload, and how absent ones read."""

import json
import re

import pytest

from actors.rules.errors import CatalogError, PlanError
from actors.rules.planning.batches import batch_envelope
from actors.rules.planning.plans import build_plan
from tests.support.catalog import Person, parse_catalog

FIELDS = """
[kinds.k.fields]
to = "id"
start = "time"
note = "text?"
declined = "id[]?"
guest = "email?"
items = [{ name = "text", price = "number", tag = "text?" }]
"place?" = { city = "text" }
"""
GOOD = {"to": 7, "start": "2030-01-31T08:00:00Z", "items": [{"name": "Tea", "price": "4.50"}]}


def catalog(text="t", *, kind="", envelope='user = "to"', fields=FIELDS, files=None):
    email = f'[[kinds.k.email]]\n{envelope}\nsubject = "s"\ntext = {json.dumps(text)}'
    return parse_catalog(f"[kinds.k]\n{kind}\n{fields}\n{email}", "en", files)


def envelope_of(payload, *args, **options):
    [envelope] = build_plan(catalog(*args, **options), "k", payload).envelopes["email"]
    return envelope


def raises(error, message):
    return pytest.raises(error, match=re.escape(message))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"declinedIds": [1]}, "has the unknown field 'declinedIds'; did you mean 'declined'?"),
        ({"zzz": 1}, "its fields are to, start, note,"),
        (
            {"to": None},
            "'to' must be an id, which is an integer or text that is not empty, not null",
        ),
        ({"declined": "ana"}, "'declined' must be a list, not text"),
        ({"start": "secret"}, "'start' must be a time such as"),
        ({"start": 42}, "'start' must be a time such as"),
        ({"guest": "secret"}, "'guest' must be an email address"),
        ({"items": [{"name": "x"}]}, "'items[1]' lacks the field 'price'"),
        (
            {"items": [{"name": "x", "price": True}]},
            "'items[1].price' must be a number, not a bool",
        ),
        ({"place": {"ctiy": "x"}}, "'place' has the unknown field 'ctiy'; did you mean 'city'?"),
    ],
)
def test_a_bad_payload_fails_with_its_place_and_never_its_value(change, message):
    with raises(PlanError, message) as caught:
        envelope_of(GOOD | change)
    assert "secret" not in str(caught.value)


def test_a_misspelt_field_is_named_even_if_the_dedup_key_needs_it():
    with raises(PlanError, "unknown field 'too'; did you mean 'to'?"):
        catalog(kind='dedup_key = "{{ to }}"').dedup_key("k", {"too": 1})


@pytest.mark.parametrize(
    "start",
    [
        "2030-01-31",
        "08:00",
        "2030-01-31T08:00",
        "2030-01-31 08:00:00.123456+01",
        "2030-01-31 08:00:00 UTC",
        "2030-01-31 08:00:00 +0100",
        " 2030-01-31t08:00:00.000z\n",
        1_900_000_000,
        1_900_000_000_000,
    ],
)
def test_the_filters_read_every_spelling_of_a_time(start):
    text = "{{ start | time if start == '08:00' else start | datetime }}"
    assert re.search("2030|8:00", envelope_of(GOOD | {"start": start}, text).render(Person()).body)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "{% if false %}{{ strat }}{% endif %}"}, "'strat' is not a declared field; did"),
        ({"text": "{{ zzz | default('') }}"}, "text: 'zzz' is not a declared field; add it"),
        ({"text": "{{ payload['nto'] }}"}, "'payload.nto'"),
        ({"text": "{{ place.town }}"}, "'place.town'"),
        ({"text": "{% for i in items | reverse %}{{ i.nme }}{% endfor %}"}, "'items[].nme'"),
        ({"text": "{{ items | sum(attribute='cost') }}"}, "'items[].cost'"),
        ({"text": "{{ (items | first).cost }}"}, "'items[].cost'"),
        ({"text": "{{ batch.count }}"}, "'batch' is not a declared field"),
        (
            {"text": "{{ batch.events[0].nte }}", "envelope": 'user = "to"\nbatch = {}'},
            "'batch.events[].nte' is not a declared field; did you mean 'note'?",
        ),
        ({"text": "{% include 'a.txt' %}", "files": {"a.txt": "x\n{{ nte }}"}}, "a.txt: line 2"),
        ({"envelope": 'user = "too"'}, "email[1].user: 'too' is not a declared field"),
        ({"envelope": 'user = "place.id"'}, "'place.id'"),
        ({"envelope": 'users = "to"'}, """users: needs 'to' to be declared as "id[]\""""),
        ({"envelope": 'user = "declined"'}, """user: needs 'declined' to be declared as "id\""""),
        ({"envelope": 'user = "to"\nexcept = "decline"'}, "except: 'decline'"),
        ({"envelope": 'user = "to"\nexcept = "items"'}, "except: needs 'items'"),
        ({"envelope": 'user = "to"\ncc = "gest"'}, "cc: 'gest'"),
        ({"envelope": 'user = "to"\nwhen = "nte"'}, "when: 'nte'"),
        ({"envelope": 'user = "to"\nthread = "{{ x }}"'}, "thread: 'x'"),
        ({"envelope": 'user = "to"\nbatch = { key = "{{ x }}" }'}, "batch.key: 'x'"),
        ({"envelope": 'group = "team:{{ x }}"'}, "group: 'x'"),
        ({"kind": 'dedup_key = "{{ x }}"'}, "dedup_key: 'x'"),
        ({"kind": 'channel = "{{ x }}"'}, "channel: 'x'"),
        ({"kind": 'sender = "x"'}, "sender: 'x'"),
        ({"kind": "still = \"select where $1->>'to' = $1 ->> 'x'\""}, "still: 'x'"),
        ({"kind": 'webhook = ["x"]'}, "webhook: 'x'"),
        ({"kind": 'post = { title = "{{ x }}" }'}, "post.title: 'x'"),
        ({"kind": 'throttle = { limit = 1, per = 1, key = "{{ x }}" }'}, "throttle.key: 'x'"),
        ({"kind": "sample = { too = 1 }"}, "sample: the payload has the unknown field 'too'"),
        ({"fields": FIELDS + 'a = "txt"'}, "fields.a: unknown type 'txt'; did you mean 'text'?"),
        ({"fields": FIELDS + 'a = "id[3]"'}, "fields.a: write a type such as"),
        ({"fields": FIELDS + "a = []"}, "fields.a: write a type such as"),
        ({"fields": FIELDS + f'a = "id{"[]" * 11}"'}, "nested more than 10 levels"),
        ({"fields": FIELDS + '"to?" = "id"'}, "is declared twice"),
        ({"fields": FIELDS + 'workspace = "time"'}, 'its type is "id"'),
    ],
)
def test_a_mistake_is_found_when_the_catalog_is_read(options, message):
    with raises(CatalogError, message):
        catalog(**options)


@pytest.mark.parametrize(
    "text",
    [
        "{{ recipient.name }} {{ brand.name }} {{ workspace }} {{ data.anything | default('') }}",
        "{% set place = {'town': 1} %}{{ place.town }}",
        "{% for place in items %}{{ loop.index }} {{ place.name.upper() }}{% endfor %}",
        "{% for i in items %}{% include 'row.txt' %}{% endfor %}",
        "{% macro m(place) %}{{ place.town }}{% endmacro %}{{ m({'town': 1}) }}",
        "{% for k, place in {'a': {'town': 1}} | items %}{{ place.town }}{% endfor %}",
        "{% for n in range(2) %}{{ start[:4] }}{% endfor %}",
    ],
)
def test_a_templates_own_names_need_no_declaring(text):
    html = """user = "to"
html = '{% extends "layout.html" %}{% block content %}{{ note }}{% endblock %}'"""
    envelope = envelope_of(GOOD, text, envelope=html, files={"row.txt": "{{ i.name }}"})
    assert envelope.render(Person(name="Ana")).body.strip()


def test_an_absent_field_reads_as_null_but_is_not_defined():
    text = "{{ note }}{% if place or items[0].tag %}!{% endif %}{{ note | default('-') }}"
    text += "{% for each in declined %}!{% endfor %} {{ note is defined }} {{ note is none }}"
    text += " {{ 'tag' in items | tojson }}"
    assert envelope_of(GOOD, text).render(Person()).body == "- false true false"
    assert envelope_of(GOOD | {"note": None}, text).render(Person()).body == "- true true false"

    batched = catalog("{{ batch.events[0].note }}.", envelope='user = "to"\nbatch = {}')
    key = build_plan(batched, "k", GOOD).envelopes["email"][0].waiting.batch_key("email", None)
    assert batch_envelope(batched, key, [json.dumps(GOOD)] * 2, 2).render(Person()).body == "."


def test_an_optional_target_that_is_absent_is_nobody():
    assert envelope_of(GOOD, envelope='users = "declined"').target.ids == ()


def test_only_an_address_that_is_a_target_may_be_an_object_or_a_list():
    guests = GOOD | {"guest": ["a@example.org", {"email": "b@example.org", "locale": "fr"}]}
    kind = catalog(envelope='address = "guest"').kinds["k"]

    people = envelope_of(guests, envelope='address = "guest"').target.given
    assert [(each.address[0], each.locale) for each in people] == [("a", None), ("b", "fr")]
    kind.validate(GOOD | {"guest": ""})
    with raises(PlanError, "'guest' has the unknown field 'timeZone'; did you mean 'timezone'?"):
        kind.validate(GOOD | {"guest": {"email": "b@example.org", "timeZone": "UTC"}})
    with raises(PlanError, "'guest' must be an email address, not a list"):
        catalog().kinds["k"].validate(guests)
