"""Email in scripts that have no spaces, or that run from right to left."""

import pytest

from actors.rules.chat.markup import plain_words
from tests.templates.support import Document, catalog_of, content_of, letter_of

ARABIC = "{{ name }}، شكرًا لك على طلبك.\n\n| الصنف | السعر |\n|---|--:|\n| {{ item }} | 4 |"
PAYLOAD = {"name": "John Smith", "item": "A large pot of the very finest green tea in the world"}


def directions(letter):
    """Of the whole, and of each paragraph that says."""
    html = Document(letter.html)
    [card] = [attrs["dir"] for _, attrs in html.elements if attrs.get("class") == "card"]
    assert html.each("html", "dir") == [card]
    return card, [each for each in html.each("p", "dir") if each]


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("ご注文は**「発送済み」**になりました。", "は<strong>「発送済み」</strong>に"),
        (
            "**已发货。**请查收**（重要）**",
            "<strong>已发货。</strong>请查收<strong>（重要）</strong>",
        ),
        ("**배송(완료)**입니다", "<strong>배송(완료)</strong>입니다"),
        ("割引は**{{ v }}%**です", "<strong>5%</strong>です"),
        ("{{ v }}*「済」*{{ v }}", "5<em>「済」</em>5"),
        ("旧~~「価格」~~です", "<s>「価格」</s>"),
        ("สถานะ**(ส่งแล้ว)**ครับ", "<strong>(ส่งแล้ว)</strong>"),
        ("2 * 三 * 四、注文_番号_です", "2 * 三 * 四、注文_番号_です"),
        ("a**(b)**c", "a**(b)**c"),
    ],
)
def test_emphasis_needs_no_space_in_a_script_that_has_none(source, html):
    assert html in content_of(catalog_of(markdown=source), {"v": 5}).html


def test_a_chat_message_loses_those_marks_too():
    assert plain_words("これは**「重要」**です") == "これは「重要」です"


@pytest.mark.parametrize("source", [ARABIC, {"en": "Hello", "ar": ARABIC}])
def test_arabic_that_begins_with_a_latin_name_runs_right_to_left(source):
    letter = letter_of(catalog_of(markdown=source), PAYLOAD, locale="ar-EG")
    assert directions(letter) == ("rtl", [])
    assert Document(letter.html).each("th", "align") == ["right", "left"]


@pytest.mark.parametrize(
    ("source", "locale", "expected"),
    [
        ("Northwind Traders Ltd שלום", "he", ("rtl", [])),
        ("Northwind به شما خوش آمد می‌گوید", "en", ("rtl", [])),
        ("{{ v }} commented.", "en", ("ltr", [])),
        ("Untranslated.", "ar", ("ltr", [])),
        ("They wrote:\n\n> {{ v }}", "en", ("ltr", ["rtl"])),
        ("{{ v }}", "en", ("rtl", [])),
        ("شكرًا\n\n```\nrun this long command now\n```\n\nThanks.", "ar", ("rtl", ["ltr"])),
    ],
)
def test_the_templates_own_words_decide(source, locale, expected):
    catalog = catalog_of(default_locale=locale, markdown=source)
    assert directions(letter_of(catalog, {"v": "محمد بن عبد الله"})) == expected


@pytest.mark.parametrize(
    ("value", "spans"), [("+1 415 555 0123", 2), ("1042-AB", 2), ("1042", 0), ("1 فبراير", 0)]
)
def test_a_number_keeps_its_order_among_arabic_words(value, spans):
    content = content_of(catalog_of(markdown="اتصل {{ v }} [الآن {{ v }}](/a)"), {"v": value})
    assert content.html.count(f'<span dir="ltr">{value}</span>') == spans
    assert content.body.startswith(f"اتصل {value} الآن {value}")


@pytest.mark.parametrize(
    ("subject", "text", "expected"),
    [
        ("Ana علّق على طلبك", "Ana كتبت لك رسالة.\n\nSee you.", ("rtl", ["rtl", "ltr"])),
        ("محمد wrote to you", "محمد has said this:\n\nشكرًا لك", ("ltr", ["ltr", "rtl"])),
    ],
)
def test_an_email_of_plain_text_goes_by_its_words(subject, text, expected):
    assert directions(letter_of(catalog_of(subject=subject, text=text))) == expected


def test_a_layout_of_ones_own_is_told_and_need_not_say():
    catalog = catalog_of(
        {"layout.html": "<main class={{ dir }}>{{ content }}</main>"}, markdown=ARABIC
    )
    html = Document(letter_of(catalog, PAYLOAD).html)
    assert (html.each("main", "class"), html.each("div", "dir")) == (["rtl"], ["rtl"])
