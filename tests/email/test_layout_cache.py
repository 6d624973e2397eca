"""Readers of one text share its layout, which is never kept for sensitive mail."""

import css_inline
import pytest

from tests.support.catalog import parse_catalog
from tests.templates.support import letter_of

BODIES = [
    'markdown = "Use {{ code }}"',
    'text = "Hi", html = "<style>p { color: red }</style><p>{{ code }}"',
]


@pytest.mark.parametrize("body", BODIES, ids=["in the layout", "whole"])
@pytest.mark.parametrize(("sensitive", "times"), [("false", 1), ("true", 2)])
def test_how_often_the_same_mail_is_laid_out(monkeypatch, body, sensitive, times):
    catalog = parse_catalog(
        f"""kinds.k.sensitive = {sensitive}
        kinds.k.email = [{{ group = "everyone", subject = "Hi", {body} }}]""",
        "en",
        {"unused.html": ""},
    )
    inline, laid_out = css_inline.inline, []

    def noting(document, **options):
        laid_out.append(document)
        return inline(document, **options)

    monkeypatch.setattr(css_inline, "inline", noting)
    for _ in range(2):
        assert "xyzzy" in letter_of(catalog, {"code": "xyzzy"}).html

    assert len(laid_out) == times
