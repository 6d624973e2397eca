"""`tocsin preview` warns of an email whose unsubscribe link nobody could see."""

import pytest
from click.testing import CliRunner

from commands.preview.command import command

LINK = '<a href="{{ unsubscribe_url }}">Leave</a>'
CATALOG = """
templates = "mail"
[kinds.k]
sample = { a = 1 }
[[kinds.k.email]]
group = "everyone"
subject = "Hello"
"""


@pytest.fixture
def warns(tmp_path, monkeypatch):
    def run(layout, keys='markdown = "Hi"'):
        (tmp_path / "mail/layout.html").write_text("<body>{{ content }}" + layout + "</body>")
        (tmp_path / "catalog.toml").write_text(CATALOG + keys)
        said = set()
        for asked in "k", "--check":
            done = CliRunner().invoke(command, [asked, "--catalog", "catalog.toml"])
            assert done.exit_code == 0, done.output
            said.add("hides the unsubscribe link" in done.output)
        [agreed] = said
        return agreed

    (tmp_path / "mail").mkdir()
    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    "broken",
    ["<!-- footer", "<title>Hi", "<textarea>", '<div style="display: none">Hi'],
)
def test_an_element_that_is_left_open_swallows_the_link(warns, broken):
    assert warns(broken + LINK)


@pytest.mark.parametrize(
    "layout",
    [f'<img alt="Logo>{LINK}', f"<style>.a {{ display: none }}</style><p class=a>{LINK}</p>"],
)
def test_so_does_an_open_quote_or_a_style(warns, layout):
    assert warns(layout)


def test_so_does_an_emails_own_html(warns):
    assert warns(LINK, 'text = "Hi"\nhtml = "<p>Hi <!-- all"')


@pytest.mark.parametrize(
    "layout",
    [
        LINK,
        "",
        "<!-- Tocsin closes this before it adds a link.",
        "<p>Leave at {{ unsubscribe_url }}",
        f'<p style="display:none">Hi<br><p><!-- a --><table><td><img src="/a">{LINK}',
        '{% if unsubscribe_url %}<a href="{{ unsubscribe_url }}?a=1&b=2">Leave</a>{% endif %}',
    ],
)
def test_a_link_that_shows_gets_no_warning(warns, layout):
    assert not warns(layout)
