"""A user's own study gets the plots of its extras, drawn here from made-up rows."""

import numpy as np
import pytest

from rma.studies.measured import Measured
from rma.studies.overview import overview

GROUPS = [("8", "teacher"), ("8", "student"), ("0", "teacher")]


def table(*points):
    return [
        {"size": size, "policy": policy, "seed": seed, "teacher": f"{size} {seed}", "episodes": 9}
        | {"success_rate": 0.5 + 0.1 * seed, "tracking_error": 0.2, "scored_in": "test"}
        | {"total_steps": 1e6}
        | point
        for size, policy in GROUPS
        for seed in range(3)
        for point in points
    ]


def plots(**tables):
    study = Measured("", ["size"], {"scores": table({}), **tables}, {}, {}, baselines={("0",)})
    return {plot.name: plot for plot in overview(study).plots}


def test_every_method_shares_a_sweeps_panel_with_its_interval_and_the_training_range():
    swept = {"factor": "payload", "trained_low": 0, "trained_high": 12}
    found = plots(sweeps=table(swept | {"value": 20}, swept | {"value": 6}))["sweeps"]
    success, error = found.figure.axes
    assert [bars.get_label() for bars in success.containers] == ["8, teacher", "8, student", "0"]
    line, _, (bars,) = success.containers[0]
    np.testing.assert_allclose(line.get_xydata(), [[6, 0.6], [20, 0.6]])
    reach = 4.303 * 0.1 / 3**0.5
    assert bars.get_segments()[0][:, 1] == pytest.approx([0.6 - reach, 0.6 + reach], abs=1e-3)
    assert success.patches[0].get_width() == 12 and error.get_xlim()[1] > 20
    assert found.caption.startswith("Success rate and velocity tracking error")


def test_each_group_gets_its_own_knock_out():
    changes = [("held", 0), ("components", 0), ("components", 1)]
    rows = table(*({"change": name, "number": n, "action_error": 0.1} for name, n in changes))
    rows = [row for row in rows if row["policy"] == "teacher"]
    found = plots(**{"knock-out": rows, "budget": table({}, {"total_steps": 2e6})})
    assert {"budget", "knock-out-0", "components-0", "knock-out-1"} < found.keys()


def test_the_budgets_caption_explains_a_lone_point_only_if_there_is_one():
    curves = table({}, {"total_steps": 2e6})
    assert "one point" not in plots(budget=curves)["budget"].caption
    lone = [row for row in curves if row["policy"] == "teacher" or row["total_steps"] == 2e6]
    assert "one point" in plots(budget=lone)["budget"].caption


def test_a_later_panels_low_success_is_not_cut_off_by_an_earlier_ones_scale():
    swept = {"value": 1, "trained_low": 0, "trained_high": 2}
    easy = swept | {"factor": "payload", "success_rate": 0.99}
    hard = swept | {"factor": "push", "success_rate": 0.1}
    low, high = plots(sweeps=table(easy, hard))["sweeps"].figure.axes[1].get_ylim()
    assert low < 0.1 and high > 0.99
