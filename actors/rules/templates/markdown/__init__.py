"""An email's `markdown`: both of its parts from one template, in which values stay text.

No value is escaped for Markdown, whose rules differ in code, tables and links. Instead none is
shown to the parser: each leaves a slot, which is filled once the structure is settled.
"""
