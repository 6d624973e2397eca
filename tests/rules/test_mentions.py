import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.chat.highlights import Highlighter
from actors.rules.chat.markup import LONGEST_SOURCE, plain_words
from actors.rules.chat.mentions import EVERYONE, Mentions, read_mentions, resolve
from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import parse_payload
from storage.records import HandleOwner

MEMBERS = [
    *["ana", "bo", "bo_", "cy", "jean", "jean-luc.p", "émile", "lee", "lee+ops", "acme", "o'neil"],
    *["Ana Lee", "ops@corp.example", "민수", "민수정", "田中", "田中太郎", "ก" * 40, "दीप", "🦊"],
]
OWNERS = {handle: [HandleOwner(handle, is_member=True)] for handle in MEMBERS} | {
    handle: [HandleOwner(handle, is_member=False)] for handle in ("cy please", "outsider")
}


def mentioned(text, *, words=EVERYONE, is_markdown=False):
    _, spots = read_mentions({"text": text}, words, is_markdown)
    found = resolve([spot.readings() for spot in spots], OWNERS, words)
    return found.ids | ({"everyone"} if found.everyone else set())


@pytest.mark.parametrize(
    ("text", "handles"),
    [
        ("@ana", {"ana"}),
        ("(@ana), @bo: hi @cy.", {"ana", "bo", "cy"}),
        ("@ana's and @jean-luc.p- ok", {"ana", "jean-luc.p"}),
        ("@ana/@bo\r\n@cy", {"ana", "bo", "cy"}),
        ("_@ana_ *@bo*", {"ana", "bo"}),
        ("@ana_ and snake_case @bo_", {"bo_"}),
        ("@e\u0301mile", {"émile"}),
        ("@ana...are you there, @bo--quick, @cy…now", {"ana", "bo", "cy"}),
        ("@anatole @jean-paul @ana.b @दीपा", set()),
        ("@lee+ops", {"lee+ops"}),
        ("@lee+1", {"lee"}),
        (
            "@Ana Lee and @o'neil, @ops@corp.example @🦊",
            {"Ana Lee", "o'neil", "ops@corp.example", "🦊"},
        ),
        ("@cy please, and @outsider", {"cy", "outsider"}),
        ("请@ana看", {"ana"}),
        ("@민수님 확인 부탁해요", {"민수"}),
        ("안녕@민수정님 @ana님", {"민수정", "ana"}),
        ("＠田中さん@田中太郎さん", {"田中", "田中太郎"}),
        ("@" + "ก" * 40 + " ok", {"ก" * 40}),
        ("شكرا و@\u200eana", {"ana"}),
        ("ana@bo, a_@bo, @ana@example.social", set()),
        ("run npm install @acme/widgets", set()),
        ("https://example.org/@ana ftp://a.example/(x)/@ana https://a.example/?a=1,@ana", set()),
        ("see www.video.example/@ana or video.example/@ana or [this](/people/@ana)", set()),
        ("localhost/@ana wiki:3000/@ana 10.0.0.7/@ana 10.0.0.7:8080/u/@ana", set()),
        ("at 10:30/@ana, or ask Jo/@bo", {"ana", "bo"}),
        ("@o’neil and @ana’s", {"o'neil", "ana"}),
        ("[doc](https://a.example/x),@ana please", {"ana"}),
        ("https://a.example/x。@ana <https://a.example/x>@bo", {"ana", "bo"}),
        ("`@ana` ``a ` @bo`` ```\n@cy\n``` @lee", {"lee"}),
        ("a lone ` then @ana", {"ana"}),
        ("@ @@ana", set()),
        ("> @Channel!", {"everyone"}),
        ("@channels @channel-ops @all", set()),
    ],
)
def test_handles(text, handles):
    assert mentioned(text) == handles


@pytest.mark.parametrize(
    ("text", "handles"),
    [
        ("> @channel the office is closed", set()),
        ("> @ana said\r\n>> @bo\r\nthanks @cy", {"cy"}),
        ("- > @ana\n- 2 > 1, @bo", {"bo"}),
        ("~~~\n@ana\n~~~\n@bo", {"bo"}),
        ("@bo\n```sh\n@ana, never closed", {"bo"}),
        ("```@ana``` @bo", {"bo"}),
        ("````\n```\n@ana\n````\n@bo", {"bo"}),
        ("code:\n\n    @ana\n\n@bo\n    @cy", {"bo", "cy"}),
        ("- item\n\n    @ana", {"ana"}),
        ("@bo\\_", {"bo_"}),
    ],
)
def test_quotes_and_code_blocks_mention_nobody_in_markdown(text, handles):
    assert mentioned(text, is_markdown=True) == handles


def test_the_words_for_everyone_can_be_chosen():
    assert mentioned("@ALL standup", words={"all"}) == {"everyone"}
    assert mentioned("@channel standup", words={"all"}) == set()


def test_a_list_of_mentions_replaces_the_text():
    def listed(*ids):
        return read_mentions({"text": "@bo @channel", "mentions": ids}, {"all"}, False)

    assert listed(42, "42") == (Mentions(frozenset({"42"})), [])
    assert listed("@everyone") == listed("@all") == (Mentions(everyone=True), [])


@given(st.text(st.characters(exclude_characters="`")))
def test_nothing_in_a_code_span_is_a_mention(text):
    assert mentioned(f"` {text} @ana` @bo") == {"bo"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("**Done**: see [the plan](https://a.example/p)", "Done: see the plan"),
        ("# Hi\n> _so_ ~~not~~ `x < y`\n\n- a\n- b\n\n3. c", "Hi\nso not x < y\n• a\n• b\n3. c"),
        (
            "```py\na * b\n```\n![a cat](c.png) <https://a.example>",
            "a * b\na cat https://a.example",
        ),
        ("\\*a\\* &amp; <b>b</b>", "*a* & <b>b</b>"),
        ("2 * 3, snake_case_name", None),
        ("---", None),
        ("*a* " + "b" * LONGEST_SOURCE, "a " + "b" * (LONGEST_SOURCE - 4) + "…"),
    ],
    ids=range(7),
)
def test_markdown_without_its_marks(source, words):
    assert plain_words(source) == words


@pytest.mark.parametrize(
    ("word", "text", "is_found"),
    [
        ("deploy", "Time to DEPLOY!", True),
        ("deploy", "redeploy deployed deploy_log", False),
        ("deploy", "_deploy_", True),
        ("on call", "who is On\n  call?", True),
        ("on call", "on a call", False),
        ("c++", "I like C++.", True),
        ("c++", "I like C.", False),
        ("a.c", "abc", False),
        ("straße", "STRASSE", True),
        ("café", "CAFE\u0301", True),
        ("caf", "café", False),
        ("istanbul", "İSTANBUL", True),
        ("кот", "Кот спит", True),
        ("кот", "котлета", False),
        ("काम", "कामना", False),
        ("部署", "今天要部署吗", True),
        ("デプロイ", "今日デプロイします", True),
        ("ประชุม", "วันนี้มีประชุมไหม", True),
        ("deploy", "今天deploy了", True),
        ("❤", "I ❤\ufe0f it", True),
        (".NET", "It is done. Net income is up", False),
        (".NET", "We use .net here", True),
        ("node.js", "Restart the node. JS is next", False),
        ("#1", "# 1", False),
        ("aujourd'hui", "C’est aujourd’hui", True),
        ("won’t fix", "Closed as won't fix", True),
        ("배포", "오늘 배포가 끝났어요", True),
        ("배포", "재배포", False),
        ("운영 배포", "운영 배포했어요", True),
        ("팀", "우리 팀이 해요", True),
        ("배", "배포", False),
        ("api", "API를 고쳤어요", True),
        ("API 部署", "api部署了", True),
        ("نشر", "تم الاختبار والنشر", True),
        ("نشر", "منشور", False),
        ("פריסה", "סיימנו את הפריסה", True),
        ("é" * 200, "a " * 100 + "e\u0301" * 200, True),
        (" ", "any thing", False),
    ],
)
def test_highlight_words(word, text, is_found):
    assert Highlighter(text).finds_any([word]) == is_found


WORDS = st.text(st.characters(categories=["Lu", "Ll"], max_codepoint=0x52F), min_size=1)


@given(WORDS)
def test_a_word_is_found_whole_and_never_inside_another(word):
    assert Highlighter(f"1, {word.casefold()}!").finds_any([word])
    assert not Highlighter(f"1{word} {word}1").finds_any([word])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": ' + "[" * 64 + "]" * 64 + "}", "nested"),
        ('{"a": ' + "[" * 5000 + "]" * 5000 + "}", "nested"),
        ('{"a": ' + "9" * 5000 + "}", "too large"),
        ('{"a": ' + "9" * 400 + ".5}", "too large"),
    ],
    ids=["deep", "very deep", "long integer", "long fraction"],
)
def test_a_payload_past_the_limits_is_refused(text, cause):
    with pytest.raises(PlanError, match=cause):
        parse_payload(text)


def test_a_payload_at_the_limit_is_read_and_whole_numbers_are_ids():
    payload = parse_payload('{"id": 42.0, "n": 0.5, "a": ' + "[" * 63 + "]" * 63 + "}")
    assert (repr(payload["id"]), payload["n"]) == ("42", 0.5)
