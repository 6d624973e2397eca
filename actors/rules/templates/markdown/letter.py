"""From what a `markdown` template has rendered to the fields of an email."""

from markupsafe import escape

from actors.rules.effort import TimeLimit
from actors.rules.errors import PlanError, TooLong
from actors.rules.templates import layouts, template
from actors.rules.templates.markdown.parts import as_html, as_text, preview
from actors.rules.templates.markdown.tree import tree_of
from actors.rules.text.parts import BODY, HTML


def fields_of(rendered: str, app_url: str | None, where: str, locale: str) -> dict[str, str]:
    """Raises `PlanError`."""
    with TimeLimit(template.TIME_LIMIT):
        try:
            tree, direction = tree_of(rendered, app_url, locale)
            text, content, start = as_text(tree), as_html(tree, direction), preview(tree)
        except RecursionError:
            raise PlanError(f"{where} is nested too deeply") from None
        except TooLong as error:
            raise TooLong(f"{where}: {error}") from None
        if direction == "rtl":  # A layout of one's own may not say.
            content = f'<div dir="rtl">{content}</div>'
        blocks = {"content": content, "preview": escape(start), layouts.DIRECTION: direction}
        html = layouts.stored(blocks)
        BODY.check_length(len(text), where)
        HTML.check_length(len(html), f"{where}, as HTML,")
        return {BODY.field: text, HTML.field: html}
    raise PlanError(f"{where} takes more than {template.TIME_LIMIT} s to read as Markdown")
