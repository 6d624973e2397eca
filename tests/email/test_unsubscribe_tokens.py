import re

from hypothesis import given
from hypothesis import strategies as st

from actors.rules.parsing.addresses import address_hash
from actors.rules.tokens.unsubscribe import read_token, sign_token
from storage.spellings import short_hash

KEY = b"k" * 32
ADA = address_hash("ada@example.org")


@given(st.uuids(), st.text(max_size=200), st.none() | st.uuids(), st.booleans())
def test_a_token_is_url_safe_and_reads_back(hashed, category, workspace, is_alone):
    token = sign_token(KEY, hashed, category, workspace, is_alone)
    assert re.fullmatch(r"[A-Za-z0-9_-]+", token)
    assert read_token(KEY, token) == (hashed, category, workspace, bool(workspace and is_alone))


def test_no_category_reads_back_as_the_empty_one():
    assert read_token(KEY, sign_token(KEY, ADA, None)) == (ADA, "", None, False)


def test_padding_is_forgiven():
    assert read_token(KEY, sign_token(KEY, ADA, "digest") + "=") == (ADA, "digest", None, False)


def test_another_key_does_not_open_it():
    assert read_token(b"x" * 32, sign_token(KEY, ADA, "news")) is None


def test_changing_or_cutting_any_character_voids_it():
    token = sign_token(KEY, ADA, "digest", short_hash("acme"), True)
    for at, character in enumerate(token):
        other = "B" if character == "A" else "A"
        assert read_token(KEY, token[:at] + other + token[at + 1 :]) is None
        assert read_token(KEY, token[:at]) is None


@given(st.text())
def test_other_text_is_no_token(text):
    assert read_token(KEY, text) is None
