"""The cases that test_conformance.py takes each provider through."""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{each}" for each in ("trial", "sending", "reports")))
