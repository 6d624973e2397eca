"""Several TOML files as one catalog, with its samples and its own wording."""

import pytest

from actors.media import envelope_forms, grid_columns
from actors.rules.catalog.envelopes import ComputedGroup
from actors.rules.catalog.parser import CatalogError, parse_catalog
from actors.rules.catalog.sources import Sources
from actors.rules.planning.plans import build_plan

KIND = '[[kinds.k.in_app]]\ngroup = "staff"\ntitle = "Hi"'


def read(*texts):
    documents = {f"{name}.toml": text for name, text in zip("ab", texts, strict=False)}
    return parse_catalog(Sources(documents), "en", envelope_forms(), grid_columns())


def test_a_kind_uses_a_group_from_another_file():
    [envelope] = build_plan(read(KIND, '[groups]\nstaff = "select 1"'), "k", {}).envelopes["in_app"]
    assert envelope.target == ComputedGroup("staff", "select 1", None)


@pytest.mark.parametrize("sample", ["{ on = 2030-01-31 }", """'{"on": "2030-01-31"}'"""])
def test_a_sample_is_a_table_or_json(sample):
    assert read(f"[kinds.k]\nsample = {sample}").kinds["k"].sample == {"on": "2030-01-31"}


@pytest.mark.parametrize(
    ("second", "error"),
    [
        (KIND, "kinds.k: is also declared in a.toml"),
        ("[kinds", "not valid TOML"),
        ("[kinds.j]\nsample = [1]", "must be a payload"),
        ("[kinds.j]\nsample = { n = nan }", "cannot be a JSON payload"),
        ("[wording]\nmention = 'x'", "belongs under a locale"),
        ("[wording.de]\nmentoin = 'x'", "did you mean 'mention'"),
        ("[wording.de]\nmention = '{{ sender }}'", "is not a template"),
        ("[wording.de]\nmention = '{sender.upper}'", "has no {sender.upper}"),
        ("[wording.de]\ndigest = { one = 'x' }", "other: is required"),
    ],
)
def test_a_mistake_names_its_file(second, error):
    with pytest.raises(CatalogError, match=f"^b.toml: .*{error}"):
        read(KIND, second)
