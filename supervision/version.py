"""The release that this is. `pyproject.toml` says the same."""

VERSION = "2.0.0"
