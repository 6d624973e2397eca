import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.media.push.payloads import Packer, cut, own_data, to_json
from actors.transport.requests import Unsendable
from tests.support.dispatchers import to_android

LIMIT = 2600
texts = st.builds(
    lambda piece, times: piece * times,
    st.text(st.characters(codec="utf-8"), max_size=8),
    st.integers(0, 1500),
)


def pack(delivery, packer=None):
    def render(title, body, data):
        return {"title": title, "body": body, "data": data}

    packer = packer or Packer(dict.items)
    packed = packer.pack(delivery, own_data(delivery), render, LIMIT)
    assert len(packed) <= LIMIT
    return json.loads(packed)


@given(texts, texts, st.dictionaries(st.text(max_size=5), texts, max_size=4))
def test_anything_fits_and_is_changed_only_if_it_must_be(title, body, data):
    delivery = to_android("t", title=title, body=body, data=data)
    packed = pack(delivery)
    whole = {"title": title, "body": body, "data": data | own_data(delivery)}
    if len(to_json(whole).encode()) <= LIMIT:
        assert packed == whole
    for name in ("title", "body"):
        assert whole[name].startswith(packed[name].removesuffix("…"))
        assert bool(packed[name]) == bool(whole[name])
    assert own_data(delivery).items() <= packed["data"].items() <= whole["data"].items()


@pytest.mark.parametrize("glyph", ["a", '"', "\x01", "語", "e\u0301", "🇫🇷", "👨‍👩‍👧‍👦", "👍🏽"])
def test_a_cut_keeps_as_many_whole_glyphs_as_fit(glyph):
    size = len(to_json(glyph).encode()) - 2
    for budget in range(3, 80):
        assert cut(glyph * 100, budget) == glyph * ((budget - 3) // size) + "…"


def test_one_endless_glyph_is_cut_rather_than_lost():
    assert cut("e" + "\u0301" * 1_000_000, 1000) == "e" + "\u0301" * 498 + "…"


def test_the_largest_data_goes_first_and_the_text_stays():
    data = {"huge": "x" * 5000, "big": "x" * 1500, "medium": "x" * 1200, "thread": 42}
    packed = pack(to_android("t", data=data))
    assert packed["data"].keys() & data.keys() == {"medium", "thread"}
    assert packed["body"] == "Lunch?"


def test_long_text_makes_room_for_data():
    packed = pack(to_android("t", body="word " * 5000, data={"thread": "x" * 1000}))
    assert "thread" in packed["data"]
    assert len(packed["body"]) > 1400


def test_the_producer_cannot_replace_our_keys():
    packed = pack(to_android("t", url=None, data={"url": "https://elsewhere.example", "type": 1}))
    assert (packed["data"]["url"], packed["data"]["type"]) == (None, "dm_message")


def test_one_push_never_carries_the_data_of_the_one_before():
    packer = Packer(dict.items)
    seen = [pack(to_android("t", data=data), packer) for data in ({"n": 1}, {"n": 2}, None)]
    assert [packed["data"].get("n") for packed in seen] == [1, 2, None]


def test_a_url_that_cannot_fit_is_named():
    with pytest.raises(Unsendable, match="url"):
        pack(to_android("t", url="/" + "x" * LIMIT))
