"""An in-app envelope's image, actions and options for phones, and the same keys of `notify`."""

import pytest

from actors.rules.displays import Action, Display
from actors.rules.errors import CatalogError, PlanError
from actors.rules.planning.plans import build_plan
from tests.support.catalog import NO_CATALOG, Person, parse_catalog, plan

ROW = '[[kinds.k.in_app]]\ngroup = "everyone"\n'


def display(keys, payload, reader=None, title='title = "t"'):
    [envelope] = plan(f"{ROW}{title}\n{keys}", payload).envelopes["in_app"]
    return Display.of(envelope.render(reader or Person("ana")))


def test_each_value_is_a_template_and_labels_follow_the_texts_language():
    keys = """
    image = "https://cdn.example.org/{{ n }}.png"
    actions = [{ label = { en = "Open {{ n }}", fr = "Ouvrir" }, url = "/{{ recipient.id }}" }]
    apns = { thread_id = "t{{ n }}", interruption_level = "Time_Sensitive" }
    android = { channel_id = "c{{ n }}" }
    """
    title = 'title = { en = "t", fr = "t" }'
    assert display(keys, {"n": 7}, title=title) == Display(
        image="https://cdn.example.org/7.png",
        actions=(Action("Open 7", "/ana"),),
        apns_thread_id="t7",
        apns_interruption_level="time-sensitive",
        android_channel_id="c7",
    )
    in_french = display(keys, {"n": 7}, Person("bo", locale="fr-CA"), title)
    assert in_french.actions == (Action("Ouvrir", "/bo"),)


@pytest.mark.parametrize(("zone", "day"), [("Asia/Tokyo", 2), ("America/New_York", 1)])
def test_a_labels_date_is_in_the_readers_zone(zone, day):
    keys = 'actions = [{ label = "Book {{ at | date }}", url = "/" }]'
    shown = display(keys, {"at": "2030-02-01T20:00:00Z"}, Person("ana", timezone=zone))
    assert shown.actions == (Action(f"Book Feb {day}, 2030", "/"),)


def test_what_comes_out_empty_is_left_out():
    keys = 'image = "{{ n }}"\nactions = [{ label = "A", url = "{{ n }}" }]\napns.sound = "{{ n }}"'
    assert display(keys, {"n": None}) == Display()


@pytest.mark.parametrize("url", ["javascript:alert(1)", " JAVA\tscript:1", "\x01data:text/html,"])
def test_a_payload_cannot_make_a_link_run_code(url):
    for keys in 'image = "{{ url }}"', 'actions = [{ label = "A", url = "{{ url }}" }]':
        with pytest.raises(PlanError, match="URL"):
            display(keys, {"url": url})
    for fields in {"image": url}, {"actions": [{"label": "A", "url": url}]}:
        with pytest.raises(PlanError, match="URL"):
            build_plan(NO_CATALOG.value, "notify", {"user": 1, "title": "t", **fields})


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('actions = ["Open"]', "actions: must be a list such as"),
        ('actions = [{ label = "A" }]', r"actions\[1\].url: is required"),
        ("actions = [" + '{ label = "A", url = "/" },' * 4 + "]", "more than 3"),
        ('image = "ftp://example.org/a.png"', "http or https"),
        ('apns.interruption_level = "loud"', "must be one of passive"),
        ('android.channel = "a"', "channel_id"),
    ],
)
def test_a_mistake_in_the_catalog_is_named(keys, problem):
    with pytest.raises(CatalogError, match=problem):
        parse_catalog(f'{ROW}title = "t"\n{keys}', "en")


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"push": "no"}, "'push' must be true or false"),
        ({"image": 1}, "'image' must be text"),
        ({"actions": {}}, "'actions' must be a list"),
        ({"actions": [{"label": "A"}]}, "item 1 of 'actions' must have"),
        ({"actions": [{"label": "A", "url": "/"}] * 4}, "more than 3"),
        ({"created_at": "yesterday"}, "'created_at' must be a time"),
        ({"read_at": 1700000000}, "'read_at' must be a time"),
    ],
)
def test_a_mistake_in_notify_is_named(fields, problem):
    with pytest.raises(PlanError, match=problem):
        build_plan(NO_CATALOG.value, "notify", {"user": 1, "title": "t", **fields})
