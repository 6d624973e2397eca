"""The template language: Jinja, bounded in time and memory, with Tocsin's filters."""
