"""Whatever a tenant writes, it reads only its own fields, marks up no value, and is quick."""

import json
import time
from itertools import count

import pytest

from actors.rules.errors import CatalogError
from actors.rules.planning.plans import build_plan
from actors.rules.wordings.overlay import AVERAGE_TIME, WorkspaceWording
from storage.records import NO_WORKSPACE
from tests.support.catalog import Person, parse_catalog

CATALOG = parse_catalog(
    """
    [kinds.k]
    editable = ["v", "n", "list"]
    email = [
        { user = "u", subject = { en = "Usual", de = "Üblich" }, text = "Usual" },
        { user = "u", subject = "Second", text = "Usual" },
    ]
    """,
    "en",
)
MARKUP = "<i>x</i> **x** [x](https://a.example)"
PAYLOAD = {"u": 1, "v": MARKUP, "n": 2, "list": [{"a": MARKUP}], "secret": "hush", "brand": "hush"}
TAGS = [
    *("{{ (recipient.phone or 'a b') | trim | title }}", "{{ 'a' | upper }}"),
    *("{{ v }}", "{{ v | upper | truncate(30) }}", "{{ n | money('EUR') }}", "{{ brand.name }}"),
    *(
        "{{ list | map(attribute='a') | join(', ') }}",
        "{{ v ~ recipient.name if n > 1 else v[0] }}",
    ),
    *("{% if v is defined and n in [1, 2] %}{{ v | replace('x', 'y') }}{% endif %}", "{# a #}"),
    *("{% raw %}{{ v }}{% endraw %}", "[a]({{ v }}) `{{ v }}` <{{ v }}>", "\n\n# ", "\n"),
]
FORBIDDEN = [
    *("{{ ٣1e9 }}", "{{ 1e999 }}", "{{ 0x" + "f" * 4000 + " }}", "{{ v.a.b.c.d.e }}" * 190),
    *("{{ v | map(attribute='a', default=v) | first }}", "{{ 'a' | list | string }}"),
    *(
        "{{ v" + " | list | string" * 12 + " | first }}",
        "{{ v" + " | replace('', v)" * 4 + " | first }}",
    ),
    *("{{ secret }}", "{{ payload }}", "{{ payload.secret }}", "{{ self.secret }}", "{{ batch }}"),
    *(
        "{{ secret is defined }}",
        "{{ secret | default('') }}",
        "{{ v.__class__ }}",
        "{{ v['__doc__'] }}",
    ),
    *("{{ v | safe }}", "{{ [v] | map('safe') | join }}", "{{ [v] | map(*['safe']) | first }}"),
    *(
        "{% set a %}{{ v }}{% endset %}{{ a }}",
        "{% filter upper %}a{% endfilter %}",
        "{% set a = 1 %}",
    ),
    *("{% autoescape false %}{{ v }}{% endautoescape %}", "{% macro m() %}{% endmacro %}"),
    *(
        "{% for a in list %}{% endfor %}",
        "{% include 'layout.html' %}",
        "{% block a %}{% endblock %}",
    ),
    *("{{ v.upper() }}", "{{ range(9) }}", "{{ 'a' * 9 }}", "{{ '%9s' % v }}", "{{ 9 ** 9 }}"),
    *(
        "{{ v | center(9) }}",
        "{{ v | attr('upper') }}",
        "{{ '%9s' | format(v) }}",
        "{{ '%9s' is odd }}",
    ),
    *(
        "{{ 'aa' | replace('a', 'bb') }}",
        "{{ ('aa' or v) | join('bb') }}",
        "{{ " + "9" * 5000 + " }}",
    ),
    *("{{ v }}" * 201, "{{ v" + " ~ v" * 40 + " }}", "{{ " + "(" * 2000 + "v" + ")" * 2000 + " }}"),
]
_owners = count()


def envelopes(stored, payload=PAYLOAD, owner=None):
    owner = owner or next(_owners)
    wording = WorkspaceWording(CATALOG, CATALOG.kinds["k"], NO_WORKSPACE, json.dumps(stored), owner)
    return build_plan(CATALOG, "k", payload, NO_WORKSPACE, wording).envelopes["email"], wording


def render(key, source, **options):
    (envelope, _), wording = envelopes({"email": {key: source}}, **options)
    return envelope.render(Person(name=MARKUP)), wording.error


def test_damaged_wording_leaks_nothing_and_always_gives_a_message(fuzz):
    worded = 0
    for _ in fuzz.rounds(600):
        source = "".join(
            fuzz.choices(
                TAGS * 20 + [each for each in FORBIDDEN if len(each) < 500], k=fuzz.randint(1, 3)
            )
        )
        # PostgreSQL stores no NUL.
        source = fuzz.choice([source, fuzz.damaged(source)]).replace("\0", "")
        content, error = render(fuzz.choice(["subject", "text", "markdown"]), source)
        worded += error is None

        assert "hush" not in f"{content} {error}".lower(), source
        assert all(each.strip() for each in (content.title, content.body)), source
        assert not error or (content.title, content.body) == ("Usual", "Usual"), source
        assert not error or (error.startswith("email") and error.encode() and "\0" not in error)
        html = (content.html or "").lower()
        assert not any(each in html for each in ("<i>", ">x</strong>", ">x</a>")), source
    assert worded > 200


@pytest.mark.parametrize("key", ["subject", "markdown"])
def test_only_values_filters_and_if_work(key):
    assert [each for each in TAGS if render(key, f"a {each}")[1]] == []
    assert [each for each in FORBIDDEN if not render(key, f"a {each}")[1]] == []


def test_a_slow_wording_runs_out_of_its_own_workspaces_time():
    slow = "{{ v | title | wordcount }}" * 150 + "{{ recipient.name }}"
    payload = PAYLOAD | {"v": "a b " * 20_000}
    started = time.thread_time()
    errors = {render("text", slow, payload=payload, owner="slow")[1] for _ in range(25)}

    # Each would take seconds. The first may take one, and the others their average.
    assert time.thread_time() - started < 2 * (1 + 25 * AVERAGE_TIME)
    assert None not in errors
    assert render("subject", "{{ n }}", owner="quick")[0].title == "2"


def test_a_reader_gets_their_language_from_whoever_has_it():
    stored = {
        "email": {"subject": {"en": "Own", "fr": "Propre"}},
        "email[2]": {"subject": {"fr": "2"}},
    }
    (first, second), _ = envelopes(stored)
    readers = [Person(locale=each) for each in (None, "fr-CA", "de", "ja")]

    assert [first.render(each).title for each in readers] == ["Own", "Propre", "Üblich", "Own"]
    assert [second.render(each).title for each in readers] == ["Second", "2", "Second", "Second"]
    assert first.render(readers[1]).locale == "fr"
    assert first.render(Person(id="a")) is first.render(Person(id="b"))


@pytest.mark.parametrize("editable", ["true", '["order.total"]', '["payload"]', '["b"]'])
def test_editable_lists_top_level_fields(editable):
    with pytest.raises(CatalogError, match=r"kinds\.k\.editable"):
        parse_catalog(f'[kinds.k]\nfields = {{ a = "text" }}\neditable = {editable}', "en")


def test_a_sensitive_kind_offers_its_fields_only_if_tenants_may_read_it():
    kind = '[kinds.k]\nsensitive = true\nin_app = [{ user = "u", title = "{{ code }}" }]\n'
    with pytest.raises(CatalogError, match=r"kinds\.k\.editable: a tenant could read"):
        parse_catalog(kind + 'editable = ["code"]', "en")
    for allowed in "editable = []", 'editable = ["code"]\nworkspace_account = true':
        assert parse_catalog(kind + allowed, "en").is_editable("k")
