import threading
import time
import unicodedata
from functools import partial

import pytest
import trio
import trio.testing

from actors.fanout import rendering
from actors.rules import effort
from actors.rules.chat.highlights import Highlighter
from actors.rules.chat.markup import plain_words
from actors.rules.chat.mentions import read_mentions
from actors.rules.errors import PlanError
from actors.runtime import offload
from actors.runtime.offload import LARGE, compute
from storage.records import Content, Recipient
from tests.support.catalog import Person, email

MANY = list(range(20_000))


def spin(seconds):
    ends_at = time.thread_time() + seconds
    while time.thread_time() < ends_at:
        effort.check()
    return threading.current_thread()


def finishes(work, within):
    with effort.TimeLimit(within):
        work()
        return True
    return False


def test_time_spent_waiting_for_the_processor_is_not_counted():
    assert finishes(lambda: (time.sleep(0.1), effort.check()), within=0.05)


def test_each_limit_ends_its_own_block():
    assert not finishes(lambda: finishes(lambda: spin(1), within=5), within=0.01)
    assert finishes(lambda: finishes(lambda: spin(5), within=0.01), within=1)


@pytest.mark.parametrize(
    "source",
    [
        "{{ a | select('in', a) | list | length }}",
        "{% for x in a %}{% for y in a %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n else '' }}{% endmacro %}{{ f(40) }}",
        "{{ lists | sum(start=[]) | length }}",
        "{{ word | wordwrap(1) | length }}",
    ],
)
def test_a_slow_template_fails_its_event(source, monkeypatch):
    monkeypatch.setattr("actors.rules.templates.template.TIME_LIMIT", 0.05)
    with pytest.raises(PlanError, match=r"email\[1\].text takes more than 0.05 s to render"):
        email({"a": MANY, "lists": [MANY[:9]] * 20_000, "word": "a" * 500_000}, text=source)


@pytest.mark.parametrize(
    "use",
    [
        *["s | replace('a', s)", "s.replace('a', s)", "s | join(s)", "s | center(n)", "s.zfill(n)"],
        *["s | indent(n)", "s | batch(n, 0) | list", "1 | round(n, 'ceil')"],
    ],
)
def test_a_payload_cannot_make_a_filter_fill_the_memory(use):
    with pytest.raises(PlanError, match="makes too large a value"):
        email({"s": "a" * 3000, "n": 5_000_000}, text=f"{{{{ {use} }}}}")


def test_bounded_filters_give_what_jinja_gives():
    source = (
        "{{ s | replace('b', '<') | center(9) }}|{{ l | join('<', attribute='n') }}|"
        "{{ l | sum('n', 1) }}|{{ 2.26 | round(precision=1) }}|{{ '<a> www.a.org.' | urlize }}"
    )
    content = email({"s": "a&b", "l": [{"n": 1}, {"n": 2}]}, html=source).render(Person())
    link = '<a href="https://www.a.org" rel="noopener">www.a.org</a>'
    assert content.html == f"   a&amp;&lt;   |1&lt;2|4|2.3|&lt;a&gt; {link}."


def test_a_heap_of_accents_is_never_normalised_at_once(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata,
        "normalize",
        lambda form, text: lengths.append(len(text)) or normalize(form, text),
    )
    text = "@bo a" + "\u0301" * 30_000 + "\u0316" * 30_000 + " deploy"

    assert "bo" in read_mentions({"text": text}, (), False)[1][0].readings()
    assert Highlighter(text).finds_any(["deploy"])
    assert max(lengths) < 1000


@pytest.mark.parametrize(
    "work",
    [
        lambda: plain_words("[" * 16_000),
        lambda: Highlighter("ﷺ" * 30_000).finds_any(["a"]),
        lambda: read_mentions({"text": "@a " * 100_000}, (), True),
    ],
)
def test_slow_reading_can_be_abandoned(work):
    assert not finishes(work, within=0.005)


async def test_only_slow_or_large_work_leaves_the_loop():
    loop = threading.current_thread()
    assert await compute(spin, 0) is loop
    assert await compute(spin, 0.05) is not loop
    assert await compute(spin, 0, size=LARGE) is not loop


async def test_many_short_pieces_of_work_leave_turns_for_other_tasks():
    done, seen = [], set()
    async with trio.open_nursery() as nursery:
        for _ in range(30):
            nursery.start_soon(compute, lambda: done.append(spin(0.004)))
        while len(done) < 30:
            seen.add(len(done))
            await trio.lowlevel.checkpoint()
    assert len(seen) >= 3


async def compute_for(owner, *args, size=0):
    offload.owner.set(owner)
    await compute(*args, size=size)


async def test_one_owners_slow_work_keeps_no_other_from_a_thread():
    started, passed = [], threading.Event()

    def dawdle():
        started.append(True)
        assert passed.wait(10)

    async with trio.open_nursery() as nursery:
        for _ in range(10):
            nursery.start_soon(partial(compute_for, "flood", dawdle, size=LARGE))
        await trio.testing.wait_all_tasks_blocked()
        assert await compute(lambda: len(started), size=LARGE) <= 1
        passed.set()


async def test_one_owners_short_pieces_leave_turns_for_another():
    done = []

    def work(name):
        spin(0.008 if name == "flood" else 0)
        done.append(name)

    async with trio.open_nursery() as nursery:
        for name in ["flood", "other"] * 40:
            nursery.start_soon(compute_for, name, work, name)
    assert done[-10:] == ["flood"] * 10


async def test_a_task_hears_when_its_work_is_slow(monkeypatch):
    monkeypatch.setattr(offload, "SLOW", 0.01)
    heard = threading.Event()
    offload.when_slow.set(heard.set)
    assert await compute(heard.wait, 10, size=LARGE)


async def test_a_page_ends_when_its_text_is_large_or_slow(monkeypatch):
    people = [Recipient(f"{number:03}") for number in range(100)]

    def slowly(who):
        spin(0.03)
        return Content("k", None, who.id)

    large = await rendering.render_page(lambda _: Content("k", None, "a" * 1000), people, 10_000)
    monkeypatch.setattr(rendering, "MOST_TIME", 0.05)
    slow = await rendering.render_page(slowly, people, 10_000)

    assert len(large) == 10
    assert [each.title for each in slow] in (["000"], ["000", "001"])
