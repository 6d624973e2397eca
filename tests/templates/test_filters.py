"""Dates, numbers, plurals and lists, as each reader's locale and zone have them."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import pytest

from actors.rules.errors import CatalogError, PlanError
from actors.rules.planning.plans import build_plan
from tests.support.catalog import Person, parse_catalog
from tests.templates.support import catalog_of, content_of

AT = "2030-01-31T23:30:00Z"
JULY = "2027-07-14T13:05:00Z"
DUBLIN = {"locale": "en-IE", "timezone": "Europe/Dublin"}
PARIS, TOKYO = {"locale": "fr", "timezone": "Europe/Paris"}, {"locale": "ja", "timezone": "Japan"}
NEW_YORK = {"locale": "en_US", "timezone": "America/New_York"}
FILES = "v | plural(one='{count} file', other='{count} files')"
RUSSIAN = "v | plural(one='файл', few='файла', many='файлов', other='файла')"


def shown(source, value, **reader):
    """With the fixed spaces that locales use turned into plain ones."""
    return " ".join(content_of(catalog_of(text=source), {"v": value}, **reader).body.split())


@pytest.mark.parametrize(
    ("expression", "value", "reader", "text"),
    [
        ("v | date", AT, NEW_YORK, "Jan 31, 2030"),
        ("v | date('long')", AT, PARIS, "1 février 2030"),
        ("v | date(pattern='EEEE')", AT, PARIS, "vendredi"),
        ("v | date", "2030-01-31", TOKYO, "2030/01/31"),
        ("v | date", "2030-01-31", NEW_YORK, "Jan 31, 2030"),
        ("v | time", AT, NEW_YORK, "6:30 PM"),
        ("v | time", "2030-07-31T23:30:00Z", NEW_YORK, "7:30 PM"),
        ("v | time", "09:15", PARIS, "09:15"),
        ("v | time('long')", "09:15", PARIS, "09:15:00"),
        ("v | time(zone='Asia/Tokyo')", AT, PARIS, "08:30"),
        ("v | time", AT, {"locale": "nonsense!", "timezone": "Mars"}, "11:30 PM UTC"),
        ("v | time('long')", JULY, DUBLIN, "14:05:00 IST"),
        ("v | time('long')", AT, DUBLIN, "23:30:00 GMT"),
        ("v | time('full', zone='Eire')", JULY, DUBLIN, "14:05:00 Irish Standard Time"),
        ("v | datetime(pattern='d MMM HH:mm z')", JULY, DUBLIN, "14 Jul 14:05 IST"),
        ("v | time('long')", JULY, NEW_YORK, "9:05:00 AM EDT"),
        ("v | time('long')", "2027-11-07T05:30:00Z", NEW_YORK, "1:30:00 AM EDT"),
        ("v | time('long')", "2027-11-07T06:30:00Z", NEW_YORK, "1:30:00 AM EST"),
        ("v | time('full')", JULY, TOKYO, "22時05分00秒 日本標準時"),
        ("v | date('long')", AT, {"locale": "iw_IL"}, "31 בינואר 2030"),
        ("v | datetime", AT, PARIS, "1 févr. 2030, 00:30"),
        ("v | number", 1234567.5, {"locale": "de"}, "1.234.567,5"),
        ("v | number", 1234567, {"locale": "en-IN"}, "12,34,567"),
        ("v | number(2)", "2.675", {}, "2.68"),
        ("1000 | number", 0, {"locale": "de"}, "1.000"),
        ("v | money('EUR')", 1234.5, PARIS, "1 234,50 €"),
        ("v | money('usd', minor=true)", 1999, NEW_YORK, "$19.99"),
        ("v | money('JPY', minor=true)", 1999, {}, "¥1,999"),
        ("v | money('IDR', minor=true)", 15000000, {"locale": "id"}, "Rp150.000"),
        ("v | money('IDR', minor=true)", 15000050, {"locale": "id"}, "Rp150.000,50"),
        ("v | money('IQD', minor=true)", 1500, {}, "IQD1.500"),
        ("v | money('IRR', minor=true)", 12000, {}, "IRR120"),
        ("v | money('KWD', minor=true)", 1500, {}, "KWD1.500"),
        ("v | money('KRW', minor=true)", 1500, {}, "₩1,500"),
        ("v | money('HRK', minor=true)", 1500, {}, "HRK15.00"),
        ("v | money('JPY')", 10.5, {}, "¥11"),
        ("v | money('EUR')", -0.001, {}, "€0.00"),
        ("v | money('EUR')", "-1.005", {}, "-€1.01"),
        ("v | sum | money('EUR')", ["4.50", 32, 0.25], {}, "€36.75"),
        ("v | sum | money('EUR')", [0.005, 0.03], {}, "€0.04"),
        ("v | sum | number(2)", ["12345678901234567.89", "0.02"], {}, "12,345,678,901,234,567.91"),
        ("v | sum", ["4", 3], {}, "7"),
        ("v | sum(start=[]) | join", [[1], [2]], {}, "12"),
        ("(v | sum) == 0.3", [0.1, "0.2"], {}, "true"),
        ("(v * 3) | money('EUR')", 1.005, {}, "€3.02"),
        ("(v * 2) | money('EUR')", "32", {}, "€64.00"),
        ("(v - 0.1) ~ ' ' ~ (v / 4) ~ ' ' ~ -v ~ ' ' ~ (v + 1)", "0.30", {}, "0.2 0.075 -0.3 1.3"),
        ("'0' * 3 ~ (v + v)", "12", {}, "0001212"),
        ("(v[0] + v[1]) | money('EUR')", ["4.50", "2"], {}, "€6.50"),
        ("((v[0] + v[1] + v[0]) * 2) | money('EUR')", ["4.50", "2.00"], {}, "€22.00"),
        ("(v[0] + '.' + v[1]) | money('EUR')", ["4", "50"], {}, "€4.50"),
        ("(v + '00') | number", "4", {}, "400"),
        ("(v / 3 * 3) | round(0, 'floor')", 10, {}, "10.0"),
        ("(v / 3 * 3) | round(0, 'ceil')", 20, {}, "20.0"),
        ("(v / 12 * 6) | money('EUR')", "1.03", {}, "€0.52"),
        ("(v * 0.11) | money('IDR')", 12345, {"locale": "id"}, "Rp1.358"),
        ("v | round(-1) ~ ' ' ~ v | round", 25, {}, "30 25"),
        ("v | round(2)", 2.675, {}, "2.68"),
        ("v | round(2, 'ceil')", 1.1, {}, "1.1"),
        ("v | money('EUR')", None, {}, ""),
        (FILES, 1, {}, "1 file"),
        ("(v / 60) | plural(one='{count} hour', other='{count} hours')", 60, {}, "1 hour"),
        (FILES, "1.00", {}, "1 file"),
        (FILES, 0.9996, {}, "1 file"),
        (FILES, 1.5, {}, "1.5 files"),
        (FILES, "100.0", {}, "100 files"),
        ("v | plural(zero='none', other='{count}')", 0.0001, {}, "none"),
        (RUSSIAN, "5.0", {"locale": "ru"}, "файлов"),
        (RUSSIAN, "20.0", {"locale": "ru"}, "файлов"),
        (FILES, 1200, {}, "1,200 files"),
        (FILES, [], {}, "0 files"),
        (FILES, 21, {"locale": "ru"}, "21 files"),
        (FILES, 1, TOKYO, "1 file"),
        ("v | plural(one='fichier', other='fichiers')", 0, PARIS, "fichier"),
        ("v | plural(zero='none', other='some')", 0, {}, "none"),
        (RUSSIAN, 21, {"locale": "ru"}, "файл"),
        (RUSSIAN, 3, {"locale": "ru"}, "файла"),
        (RUSSIAN, 11, {"locale": "ru"}, "файлов"),
        ("v | listing", ["Ana", "Ben", "Cy"], NEW_YORK, "Ana, Ben and Cy"),
        ("v | listing", ["Ana", None, "Cy"], PARIS, "Ana et Cy"),
        ("v | listing('or')", ["Ana", "Ben", "Cy"], {}, "Ana, Ben or Cy"),
        ("v | map('number') | listing", [1000, 2000], {"locale": "de"}, "1.000 und 2.000"),
    ],
)
def test_a_value_is_written_for_its_reader(expression, value, reader, text):
    assert shown(f"{{{{ {expression} }}}}", value, **reader) == text


@pytest.mark.parametrize(
    "value",
    [
        "2030-01-31T23:30:00.123456+00:00",
        "2030-02-01 01:30:00+02",
        " 2030-01-31t23:30z\n",
        "2030-01-31 23:30:00 UTC",
        "2030-01-31T23:30:00",
        1896132600,
        1896132600_000,
    ],
)
def test_a_time_is_read_as_applications_write_it(value):
    assert shown("{{ v | datetime('short') }}", value, **PARIS) == "01/02/2030 00:30"


@pytest.mark.parametrize(
    ("locale", "text"),
    [
        ("fr-CA", "Le 2030-01-31, 0 fichier"),
        ("fr", "Le 31/01/2030, 0 fichier"),
        ("en-GB", "On 31/01/2030"),
        ("de", "On 1/31/30"),
    ],
)
def test_a_translation_keeps_to_its_language(locale, text):
    french = "Le {{ v | date('short') }}, 0 {{ 0 | plural(one='fichier', other='fichiers') }}"
    assert shown({"en": "On {{ v | date('short') }}", "fr": french}, AT, locale=locale) == text


def test_no_zones_name_stands_for_two_offsets():
    catalog, offsets = catalog_of(text="{{ v | time(pattern='zzzz') }}"), {}
    for at in JULY, "2027-01-14T13:05:00Z", "2027-02-20T13:05:00Z":
        [envelope] = build_plan(catalog, "k", {"v": at}).envelopes["email"]
        for zone in available_timezones() - {"localtime"}:
            offset = datetime.fromisoformat(at).astimezone(ZoneInfo(zone)).utcoffset()
            offsets.setdefault(envelope.render(Person(timezone=zone)).body, set()).add(offset)
    assert {name: found for name, found in offsets.items() if len(found) > 1} == {}
    assert {"Central European Summer Time", "Chile Standard Time"} < offsets.keys()


def test_readers_of_one_locale_and_zone_share_one_text():
    [envelope] = build_plan(catalog_of(text="{{ v | time }}"), "k", {"v": AT}).envelopes["email"]
    ana, ben = (envelope.render(Person(id=name, **PARIS)) for name in ("ana", "ben"))
    assert ana is ben
    assert envelope.render(Person(locale="fr", timezone="Japan")).body == "08:30"


def test_a_post_and_an_action_take_the_default_locale_and_a_key_none():
    source = """
    [kinds.k]
    dedup_key = "{{ v | number }}"
    post = { title = "{{ v | number }}" }
    [[kinds.k.in_app]]
    group = "everyone"
    title = "-"
    actions = [{ label = "{{ v | number }}", url = "/" }]
    """
    catalog = parse_catalog(source, "de")
    plan = build_plan(catalog, "k", {"v": 1000})
    assert plan.post.title == "1.000"
    assert '"1.000"' in plan.envelopes["in_app"][0].render(Person()).extras
    assert catalog.dedup_key("k", {"v": 1000}) == "1,000"


@pytest.mark.parametrize(
    ("expression", "value", "error"),
    [
        ("v | date", "secret", "cannot read .* as a time"),
        ("v | date", 1e300, "as a time"),
        ("v | time", "2030-01-31", "a day with no time"),
        ("[v] | sum", "secret", "cannot read text as a number"),
        ("absent | date", 0, "needs 'absent'"),
        ("v | money(absent)", 0, "needs 'absent'"),
        ("1 | money(v)", "secret", "three letters"),
        ("v | number", "secret", "as a number"),
        ("v | number", "1e999999999", "as a number"),
        ("1 | number(v)", 10**9, "from 0 to 20"),
        ("0 | time(zone=v)", "secret", "like Europe/Paris"),
        ("v | listing", "secret", "not a list"),
        ("v | listing", [{"name": "secret"}], "pick a field"),
        ("v | listing", ["a"] * 1001, "over 1,000 items"),
    ],
)
def test_a_bad_value_fails_the_event_at_once_and_is_not_quoted(expression, value, error):
    with pytest.raises(PlanError, match=error) as raised:
        build_plan(catalog_of(text=f"{{{{ {expression} }}}}"), "k", {"v": value})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        ("v | money", r'write money\("EUR"\)'),
        ("v | plural('a', 'b')", "write plural"),
        ("v | plural(one='a')", "write plural"),
        ("v | date('%Y-%m-%d')", "d MMMM y"),
        ("v | date(pattern='%d %B')", "d MMMM y"),
        ("v | date(pattern='YYYY-MM-DD')", "d MMMM y"),
        ("v | datetme", "did you mean 'datetime'"),
    ],
)
def test_a_misused_filter_refuses_the_catalog(expression, fix):
    with pytest.raises(CatalogError, match=fix):
        catalog_of(text=f"{{% if rare %}}{{{{ {expression} }}}}{{% endif %}}")
