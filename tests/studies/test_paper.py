"""The paper's study in both recipes, at the scale that only proves that it runs."""

from pathlib import Path

import numpy as np
import pytest

import rma
from envs.tasks.quantities import pack
from rma.config import Selection
from rma.studies.grid import read_study
from rma.studies.results import read_rows
from tests.conftest import ROOT
from tests.logs import samples

MODIFIED, PUBLISHED = (ROOT / "experiments" / f"paper{end}.toml" for end in ("", "-published"))
CLOCK = MODIFIED.with_stem("paper-clock")
METHODS = {"robust", "sysid", "awr", "no-adapt", "rma", "expert", "robust-history"}


@pytest.fixture(scope="module")
def smoke(study_once):
    _, result = study_once("paper", lambda folder: rma.run_study(MODIFIED, "smoke", out=folder))
    assert not result.failed
    return result


@pytest.mark.slow
def test_every_method_gets_a_row_of_seven_metrics_beside_the_papers(smoke):
    rows = {row["method"]: row for row in smoke.rows}
    assert rows.keys() == METHODS and len(smoke.rows) == 7
    metrics = ("time_to_fall", "paper_reward", "forward_distance", "torque", "smoothness", "impact")
    assert all(np.isfinite(row[name]) for row in smoke.rows for name in ("success_rate", *metrics))
    for row in smoke.rows:
        walked = row["forward_speed"] * 10 * row["time_to_fall"]
        assert row["forward_distance"] == pytest.approx(walked, rel=1e-4)
    assert len({row["teacher"] for row in smoke.rows}) == 3
    assert (rows["no-adapt"]["policy"], rows["no-adapt"]["run"]) == (
        "first-estimate",
        rows["rma"]["run"],
    )
    assert len({row["torque"] for row in smoke.rows}) == 7, "no method stands in for another"
    assert {rows[name]["total_steps"] for name in ("rma", "sysid", "robust", "robust-history")} == {
        1280
    }
    assert "0.735" in str(smoke) and "modified recipe, scale smoke: NO EVIDENCE" in str(smoke)


@pytest.mark.slow
def test_it_writes_tables_and_figures_for_a_paper(smoke):
    folder = Path(smoke.report).parent
    figures = {file.stem: file.read_bytes() for file in folder.glob("figures/*.pdf")}
    assert figures.keys() == {"budget", "sweeps", "adaptation"}
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures.values())
    assert "{RMA} & {the paper} & {0.735}" in (folder / "tables.tex").read_text(encoding="utf-8")
    snapshots = read_rows(folder / "budget.csv", "budget")
    assert [(row["method"], row["total_steps"]) for row in snapshots] == [
        ("expert", "256"),
        ("expert", "512"),
        ("robust-history", "768"),
        ("robust-history", "1280"),
    ]


@pytest.mark.slow
def test_a_second_start_has_nothing_left_to_do(smoke, capsys):
    again = rma.run_study(MODIFIED, "smoke", out=Path(smoke.report).parents[2])
    assert again.rows == smoke.rows and capsys.readouterr().err.count("done, or shared") == 7


@pytest.mark.slow
def test_the_published_recipe_runs_and_its_student_refuses_a_log(tmp_path):
    result = rma.run_study(PUBLISHED, "smoke", only=Selection(arms=("rma",)))
    assert not result.failed and "published recipe" in str(result)
    with pytest.raises(rma.InputError, match="foot contacts"):
        rma.evaluate_log(result.rows[0]["run"], samples.write(tmp_path / "log", samples.streams()))


def test_the_published_recipe_has_the_papers_budget_and_its_17_privileged_values():
    cell = read_study(PUBLISHED, "full", only=Selection(arms=("rma",), seeds=1)).cells[0]
    teacher, student = cell.settings.teacher, cell.settings.student
    assert (teacher.steps, student.steps) == (1_200_000_000, 80_000_000)
    assert teacher.ppo.environments * teacher.ppo.rollout_steps == 80_000
    assert (teacher.task.control_dt, student.distil.readout_weight) == (0.01, 0)
    truth = {
        "payload": [2.5],
        "com_forward": [0.0],
        "com_left": [0.0],
        "action_gain": [1.04] * 12,
        "friction": [0.4 * np.exp(0.9)],
        "highest_ground": [0.015],
    }
    size = cell.run.robot.mass / 16.085
    vector = pack(cell.run.record.privileged, {k: np.array([v]) for k, v in truth.items()})
    expected = [(2.5 / size - 6) / 3.5, 0, 0, *[0.2] * 12, 1, 0.5]
    np.testing.assert_allclose(vector, [expected], atol=1e-5)


@pytest.mark.parametrize(
    "more",
    ["[arms.mine]", "score.worlds = ['paper-test', 'paper-train']", "grid.eval.seed = [0, 1]"],
)
def test_rows_that_table_two_would_take_for_seeds_are_refused(more):
    Path("paper.toml").write_bytes(MODIFIED.read_bytes())
    Path("mine.toml").write_text(f"extends = 'paper.toml'\n{more}")
    with pytest.raises(rma.InputError, match="the paper report"):
        read_study(Path("mine.toml"), "cpu")


@pytest.mark.parametrize("file", [MODIFIED, PUBLISHED])
def test_the_baselines_get_the_steps_that_rma_gets(file):
    cells = read_study(file, "cpu").cells
    assert len(cells) == 21 and {cell.settings.eval.episodes for cell in cells} == {1000}
    first = {cell.labels["method"]: cell.settings for cell in cells}
    total = first["rma"].teacher.steps + first["rma"].student.steps
    assert first["robust"].teacher.steps == first["robust-history"].teacher.steps == total
    assert first["sysid"].student.steps == first["rma"].student.steps
    recipes = [(s.teacher.ppo, s.teacher.task, s.teacher.networks) for s in first.values()]
    assert all(recipe == recipes[0] for recipe in recipes)


def test_the_second_table_is_in_the_same_world_and_its_policy_has_no_gyro():
    expert, student, robust = read_study(CLOCK, "cpu", only=Selection(seeds=1)).cells
    first_table = read_study(MODIFIED, "cpu", only=Selection(arms=("expert",), seeds=1)).cells[0]
    assert expert.run.task.contents() == first_table.run.task.contents()
    assert expert.key == student.key
    assert robust.settings.teacher.steps == expert.settings.teacher.steps + 1_500_000 + 250_000

    spec = expert.run.task.spec
    still = {name: np.zeros((1, size)) for name, size in expert.run.task.signal_sizes.items()}
    still["quat"][0, 0] = 1
    turning = still | {"gyro": np.ones((1, 3))}
    rest = (np.ones((1, 3)), np.zeros((1, 12)), np.zeros(1))
    np.testing.assert_array_equal(
        spec.policy_input(still, *rest), spec.policy_input(turning, *rest)
    )
    assert (spec.frame(still) != spec.frame(turning)).sum() == 3
