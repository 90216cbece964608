"""The manual's tables are those of the published rows."""

import pytest

from rma.studies import publish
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


def test_every_study_has_a_block():
    assert {"paper", "latent", "methods", "randomisation"} <= {match[2] for match in BLOCKS}
