"""Statistics over seeds, and what is concluded from them."""

import pytest
from scipy import stats

from rma.report import findings, seeds
from rma.report.findings import Findings
from rma.report.tables import Table, with_interval
from rma.studies import differences, latent, paper
from rma.studies.measured import Measured


def rows(*successes, teacher="t", **columns):
    return [
        {"seed": seed, "teacher": f"{teacher}{seed}", "success_rate": str(x), "tracking_error": 0.2}
        | columns
        for seed, x in enumerate(successes)
    ]


def test_seeds_are_summed_up_with_a_t_interval_and_each_is_shown():
    found = rows(0.5, 0.6, 0.7)[::-1]
    assert seeds.summary(found, "success_rate") == "0.6 ± 0.2"  # 4.303 * 0.1 / sqrt(3)
    assert seeds.each_seed(found) == "0.50, 0.60, 0.70"
    assert (seeds.summary(found[:1], "success_rate"), seeds.summary(found, "x")) == ("0.7", "n/a")


def test_one_seed_has_its_interval_over_episodes():
    one = rows(0.919, success_rate_low=0.9004, success_rate_high=0.9344)
    assert seeds.summary(one) == "0.919 [0.900, 0.934]"


def test_seeds_that_agree_keep_the_uncertainty_of_their_episodes():
    # Wilson's interval for 100 successes in 100 starts at 100 / (100 + 1.96²).
    perfect = rows(1.0, 1.0, 1.0, success_rate_low=0.963, success_rate_high=1.0)
    assert seeds.summary(perfect) == "1.000 [0.963, 1.000]"
    _, reach = seeds.error_bars([perfect], "success_rate")
    assert reach[:, 0] == pytest.approx([0.037, 0])
    assert seeds.summary(rows(1.0, 1.0, 1.0)) == "1"


@pytest.mark.parametrize(
    ("value", "margin", "text"),
    [
        (9435.3, 326, "9400 [9100, 9800]"),
        (0.8304, 0.079, "0.83 [0.75, 0.91]"),
        (0.2451, 0.0123, "0.245 [0.233, 0.257]"),
        (-0.0004, 0.03, "0.00 [-0.03, 0.03]"),
        (1.0, 0, "1.00 [1.00, 1.00]"),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_supports(value, margin, text):
    assert with_interval(value, (value - margin, value + margin)) == text


def test_the_end_of_a_differences_interval_keeps_its_side_of_zero():
    assert with_interval(-0.004, (-0.0078, -0.0002), "+") == "-0.004 [-0.008, -0.000]"
    assert with_interval(0.004, (0.0002, 0.0078), "+") == "+0.004 [+0.000, +0.008]"


def test_methods_are_paired_only_if_they_share_their_teachers():
    high, low = (0.62, 0.73, 0.84), (0.5, 0.6, 0.7)
    _, paired = seeds.difference(rows(*high), rows(*low)[::-1])
    _, apart = seeds.difference(rows(*high), rows(*low, teacher="other"))
    assert paired == pytest.approx(stats.ttest_rel(high, low).confidence_interval())
    assert apart == pytest.approx(stats.ttest_ind(high, low, equal_var=False).confidence_interval())
    assert apart == pytest.approx((-0.109, 0.369), abs=1e-3)  # 0.13 ± 2.786 * sqrt(0.0221 / 3)
    assert seeds.compared(rows(*high), rows(*low))[1] == "yes"
    assert seeds.compared(rows(*high), rows(*low, teacher="other"))[1] == "no"
    assert seeds.compared(rows(0.9), rows(0.1)) == ["+0.80", "too few seeds to say"]


def test_where_nobody_falls_tracking_tells_two_apart():
    found = [
        row | {"world": world, "tracking_error": error + 0.01 * row["seed"]}
        for world, error in (("narrow", 0.1), ("wide", 0.3))
        for row in rows(1, 1, 1, teacher=world, policy="student", scored_in="nominal")
    ]
    (table,) = differences.differences(Measured("", ["world"], {"scores": found}, {}, {}))
    (line,) = table.rows
    assert line[2:6] == ["narrow", "wide", "0", "no: they are equal"]
    assert line[6:] == ["-0.20 [-0.22, -0.18]", "yes"]  # 2.776 * 0.01 * sqrt(2 / 3)


def test_a_student_is_compared_with_the_baselines_of_its_own_world_and_with_its_teacher():
    cells = {
        ("rma", "narrow", "teacher"): 0.9,
        ("rma", "narrow", "student"): 0.8,
        ("robust", "narrow", "teacher"): 0.5,
        ("history", "narrow", "student"): 0.6,
        ("robust", "wide", "teacher"): 0.1,
    }
    found = [
        row
        for (method, world, policy), rate in cells.items()
        for row in rows(rate, teacher=method, method=method, world=world, policy=policy)
    ]
    baselines = {("robust", "narrow"), ("history", "narrow"), ("robust", "wide")}
    study = Measured("", ["method", "world"], {"scores": found}, {}, {}, baselines)
    against_baselines, against_teachers = differences.differences(study)
    assert [line[1:4] for line in against_baselines.rows] == [
        ["rma, narrow", "robust, narrow", "+0.30"],
        ["rma, narrow", "history, narrow", "+0.20"],
        ["history, narrow", "robust, narrow", "+0.10"],
    ]
    assert [line[1:3] for line in against_teachers.rows] == [["rma, narrow", "-0.10"]]


def test_a_missing_seed_is_shown_and_does_not_break_the_pairing():
    expert, student = rows(0.9, 0.5, 0.8), rows(0.84, 0, 0.75)[::2]
    assert seeds.difference(student, expert)[0] == pytest.approx(-0.055)
    assert seeds.each_seed(student) == "seed 0: 0.84, seed 2: 0.75"
    assert seeds.difference(rows(1, 1, 1), rows(0.999, 0.999, 0.999, teacher="other"))[1] is None


def test_the_claim_is_reported_as_it_fell():
    (said,) = paper.claim(
        {
            "expert": rows(0.80, 0.81, 0.82),
            "rma": rows(0.74, 0.76, 0.78),
            "robust": rows(0.72, 0.77, 0.82, teacher="r"),
            "no-adapt": rows(0.3, 0.31, 0.32),
        }
    )
    assert "RMA above Robust: no (-0.01 [-0.12, +0.10], which these seeds cannot tell" in said
    assert "without adaptation: yes (+0.46 [" in said and "of Expert: no (-0.05 [" in said


def test_enough_is_the_smallest_size_within_three_points_of_the_best():
    means = {16: 0.88, 1: 0.85, 2: 0.87, 8: 0.90}
    found = rows(0.6, 0.6, method="rma", latent_dim=0, policy="teacher")
    found += rows(0.99, 0.99, method="no-encoder", latent_dim=19, policy="student")
    for size, mean in means.items():
        found += rows(
            mean - 0.01, mean + 0.01, teacher=size, method="rma", latent_dim=size, policy="student"
        )
    (said,) = latent.enough(latent.by_size(found))
    assert "student, a z of size 2 is enough among 0, 1, 2, 8, 16" in said
    assert "best size, 8, has 0.90 ± 0.13" in said and said.endswith("from 1, 2, 16.")


def test_a_users_text_stays_text(tmp_path):
    text = r"<b>50% a_b & \input{x} | $"
    found = Findings((text, Table(text, ["h"], [["[1]"], [text]])))
    assert "<b>" not in findings.write(tmp_path, text, found).read_text(encoding="utf-8")
    escaped = r"\textless{}b\textgreater{}50\% a\_b \& \textbackslash{}input\{x\} \textbar{} \$"
    assert f"{{[1]}} \\\\\n{{{escaped}}} \\\\" in (tmp_path / "tables.tex").read_text()
    assert r"| \<b>50% a_b & \\input{x} \| $ |" in findings.markdown(found, "")
