"""The manual's tables are those of the published rows."""

import pytest

from rma.studies import publish, results
from rma.studies.grid import read_study
from tests.conftest import ROOT

BLOCKS = [
    match
    for page in sorted(ROOT.glob("docs/*.md"))
    for match in publish.BLOCK.finditer(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("match", BLOCKS, ids=lambda match: f"{match[2]} {match[3]}")
def test_a_block_is_what_its_rows_give(match):
    text, found = publish.block(ROOT / "experiments" / f"{match[2]}.toml", match[3])
    assert match[4] == text, "make publish-results writes it anew"
    for plot in found.plots:
        assert (ROOT / "docs" / "figures" / f"{match[2]}-{match[3]}-{plot.name}.png").is_file()


@pytest.mark.parametrize("name", sorted({match[2] for match in BLOCKS}))
def test_every_published_score_is_of_settings_that_its_study_still_has(name):
    file = ROOT / "experiments" / f"{name}.toml"
    rows = results.read_rows(results.reference_file(file, "scores"), "scores")
    scales = {row["scale"] for row in rows}
    counted = [results.reference(read_study(file, scale, "mujoco")) for scale in scales]
    assert sum(len(tables.get("scores", [])) for tables in counted) == len(rows)


def test_every_study_has_a_block():
    assert {"paper", "latent", "methods", "randomisation"} <= {match[2] for match in BLOCKS}
