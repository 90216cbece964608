"""The manual's tables are those of the published rows."""

import shutil

import pytest

from envs.errors import InputError
from rma.studies import publish
from rma.studies.grid import read_study
from rma.studies.published import OTHER_SETTINGS, read_published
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
def test_every_published_score_is_of_its_studys_settings_or_is_marked_as_stale(name):
    published = read_published(read_study(ROOT / "experiments" / f"{name}.toml", "cpu", "mujoco"))
    assert OTHER_SETTINGS not in published.reasons


def test_every_study_has_a_block():
    studies = {file.stem for file in ROOT.glob("experiments/*.toml")}
    needs_a_gpu = {"paper-published"}
    assert studies - needs_a_gpu <= {match[2] for match in BLOCKS}


def test_the_blocks_are_all_on_the_page_of_results_and_no_figure_is_left_over():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert len(publish.BLOCK.findall(page)) == len(BLOCKS)
    for figure in ROOT.glob("docs/figures/*.png"):
        assert f"(figures/{figure.name})" in page


def test_the_page_is_written_from_published_rows_without_running_the_study(tmp_path):
    shutil.copy(ROOT / "experiments" / "methods.toml", tmp_path)
    shutil.copytree(ROOT / "experiments" / "results", tmp_path / "results")
    study = tmp_path / "methods.toml"
    page = tmp_path / "docs" / "results.md"

    publish.publish_results(study, out=tmp_path / "nothing", docs=page.parent)
    written = page.read_text(encoding="utf-8")
    (shipped,) = [match[0] for match in BLOCKS if match[2] == "methods"]
    assert written.count(shipped) == 1
    assert (page.parent / "figures" / "methods-cpu-scores-0.png").is_file()

    page.write_text(written.replace("| rma |", "| edited |"), encoding="utf-8")
    publish.publish_results(study, out=tmp_path / "nothing", docs=page.parent)
    assert page.read_text(encoding="utf-8") == written

    with pytest.raises(InputError, match="no rows yet"):
        publish.publish_results(study, "small", out=tmp_path / "nothing", docs=page.parent)
