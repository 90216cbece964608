"""Which label file a log gets, and which logs are copies of each other."""

from pathlib import Path

import numpy as np
import pytest

import rma
from rma.logs.copies import JointPath
from tests.logs import samples, trot

FALL = 'outcome = "fall"\n'


def write(*names):
    for name in map(Path, names):
        name.parent.mkdir(exist_ok=True)
        samples.write_csv(name, samples.named())


@pytest.mark.parametrize(
    "name",
    [
        "walk.trial.toml",
        "walk.csv.trial.toml",
        "trial.toml",
        "WALK.Trial.TOML",
        "walk.trial.toml.txt",
        "walk_trial.toml",
        "walk.labels.toml",
        "walk.toml",
    ],
)
def test_a_label_file_is_used_under_the_names_that_people_give_it(name):
    write("walk.csv")
    Path(name).write_text('outcome = "Fall"')
    log = rma.read_log("walk.csv")
    assert (log.outcome, log.warnings) == ("fall", ())


@pytest.mark.parametrize("name", ["trial.toml", "wlak.trial.toml", "walk.trail.toml"])
def test_a_label_file_that_no_log_uses_is_named(name):
    write("walk.csv", "other.csv")
    Path(name).write_text(FALL)
    log = rma.read_log("walk.csv")
    assert log.outcome is None and len(log.warnings) == 1
    assert f"{name} is not used" in log.warnings[0]


@pytest.mark.parametrize("name", ["walk.trial.toml", "walk.toml"])
def test_a_mistyped_label_file_is_refused_by_its_line(name):
    write("walk.csv")
    Path(name).write_text("# The third try.\noutcome = fall")
    with pytest.raises(rma.InputError, match=r"line 2.*quotes"):
        rma.read_log("walk.csv")


def test_other_logs_labels_and_other_toml_files_go_unremarked():
    write("walk.csv", "other.csv")
    Path("other.trial.toml").write_text(FALL)
    Path("walk.toml").write_text("[factors]\npayload = 3")
    Path("trial.toml").write_text('[[trials]]\nname = "a"')
    Path("broken.toml").write_text("[")
    log = rma.read_log("walk.csv")
    assert (log.outcome, log.warnings, log.has("payload")) == (None, (), False)


def test_labels_beside_a_folder_or_a_link_are_used_and_two_that_differ_are_refused():
    write("walk.v2/state.csv", "data/walk.csv")
    Path("walk.v2.trial.toml").write_text(FALL)
    assert rma.read_log("walk.v2").outcome == "fall"
    Path("link.csv").symlink_to("data/walk.csv")
    Path("link.trial.toml").write_text(FALL)
    assert rma.read_log("link.csv").outcome == "fall"
    Path("data/walk.trial.toml").write_text('outcome = "success"')
    with pytest.raises(rma.InputError, match=r"both label link\.csv, and differ"):
        rma.read_log("link.csv")


ANGLES = trot.signals()["joint_pos"]
NOISE = np.random.default_rng(1).normal(size=(2, *ANGLES.shape))
STANDING = ANGLES[0] + 1e-4 * NOISE


@pytest.mark.parametrize(
    ("one", "other", "is_copy"),
    [
        (ANGLES, ANGLES[:-1], True),
        (ANGLES, ANGLES[150:200], True),
        (ANGLES[:250], ANGLES[150:], True),
        (ANGLES, ANGLES[1::2], True),
        (ANGLES, 0.3 * ANGLES[1:] + 0.7 * ANGLES[:-1], True),
        (ANGLES, ANGLES.round(3), True),
        (ANGLES, ANGLES.round(2), True),
        (STANDING[0], STANDING[0][3:], True),
        (ANGLES[:200], ANGLES[200:], False),
        (ANGLES, ANGLES + 0.002 * NOISE[0], False),
        (STANDING[0], STANDING[1], False),
    ],
    ids=[
        *("less a row", "a piece", "overlapping pieces", "thinned", "interpolated", "rounded"),
        *("rounded by a spreadsheet", "standing", "adjacent pieces", "a repeat", "standing again"),
    ],
)
def test_a_copy_is_told_from_another_trial(one, other, is_copy):
    assert JointPath(one).overlaps(JointPath(other)) == is_copy
    assert JointPath(other).overlaps(JointPath(one)) == is_copy
