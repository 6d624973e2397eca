"""The built-in layout, as files that a catalog's own templates can extend, include or replace."""

from importlib.resources import files

_FOLDER = files("actors.media.email.content") / "templates"

LAYOUT_FILES = {
    "layout.html": '{% extends "tocsin/layout.html" %}',
    "tocsin/layout.html": (_FOLDER / "layout.html").read_text(encoding="utf-8"),
    "tocsin/content.css": (_FOLDER / "content.css").read_text(encoding="utf-8"),
}
