"""A method from a file, whose student has a policy of its own, on a tiny quadruped run."""

from pathlib import Path

import jax
import numpy as np
import pytest

import rma
from rma.runs import loading
from rma.runs.run import open_run

EXAMPLE = Path(__file__).parents[2] / "examples" / "distil_actions.py"
TEACHER = rma.TeacherConfig(
    method=str(EXAMPLE),
    steps=16,
    networks=rma.TeacherNetworks(encoder=(8,), policy=(8,), critic=(8,)),
    ppo=rma.PPOConfig(environments=2, rollout_steps=8, minibatches=1, epochs=1, adam_rate=1e-3),
)
STUDENT = rma.StudentConfig(
    steps=32,
    network=rma.StudentNetwork(history=4, frame_width=4, convolutions=(), head=()),
    distil=rma.DistilConfig(
        environments=2, rollout_steps=8, memory_steps=16, batch_size=8, gradient_steps=2
    ),
)


def same(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))


@pytest.mark.slow
def test_a_run_that_distils_actions_keeps_both_policies_and_evaluates_and_exports():
    rma.train_teacher("run", TEACHER)
    rma.train_student("run", STUDENT)
    run = open_run("run")
    assert all(row["loss/action"] > 0 for row in run.student().folder.curves())

    teachers = loading.teacher_weights(run)["policy"]
    assert not same(loading.load_policy(run, "student")[1]["policy"], teachers)
    assert same(loading.load_policy(open_run("run:default"), "teacher")[1]["policy"], teachers)

    scores = rma.evaluate_policy("run", "student", "nominal", config=rma.EvalConfig(episodes=2))
    assert 0 <= scores.success_rate <= 1
    rma.export_policy("run", "policy.onnx")  # It refuses a graph that differs from JAX.
    assert Path("policy.onnx").stat().st_size > 0
