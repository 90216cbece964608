"""Symmetric networks, on the Go2's real signals and with random weights."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import rma
from rma.learn.config import StudentNetwork
from rma.learn.symmetry import Mirror
from rma.runs import loading
from rma.train.plan import plan_run

KEY = jax.random.PRNGKey(0)
SWAPPED_LEGS = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]


def shaken(tree):
    """Biases start at zero, which would hide one that breaks the symmetry."""
    random = np.random.default_rng(0)
    return jax.tree.map(lambda x: 0.1 * random.normal(size=x.shape).astype(x.dtype), tree)


@pytest.fixture(scope="module")
def plan():
    return loading.network_factory(plan_run(None, rma.TeacherConfig(method="velocity")))


def test_a_mirror_is_read_from_its_function_and_joins_another():
    mirror = Mirror.of(lambda x: x[:, ::-1] * np.array([-1, 1, -1]), 3) + Mirror.of_latent(2)
    np.testing.assert_array_equal(mirror(np.array([1, 2, 3, 4, 5])), [-3, 2, -1, 4, -5])


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_mirrored_teacher_takes_the_mirrored_action(plan, symmetric):
    plan = replace(plan, config=replace(plan.config, symmetric=symmetric))
    teacher, params = (
        plan.controller(plan.teacher),
        shaken(jax.eval_shape(plan.initial_teacher, KEY)),
    )
    inputs = jax.random.normal(KEY, (5, plan.spec.input_size))
    truth = shaken({q.name: np.zeros((5, q.size)) for q in (*plan.privileged, *plan.told)})
    truth = {name: 1 + value for name, value in truth.items()}

    @jax.jit
    def act(inputs, truth):
        return teacher.action_moments(params, inputs, plan.teacher.latent(params, truth))

    mean, std = act(inputs, truth)
    image = act(plan.spec.mirror_input(inputs), plan.spec.mirror_truth(truth))[0]
    assert (
        np.allclose(image, mean[:, SWAPPED_LEGS] * np.tile([-1, 1, 1], 4), atol=1e-5) == symmetric
    )
    assert np.allclose(std, std[:, SWAPPED_LEGS]) == symmetric


def test_a_mirrored_history_turns_over_only_what_points_sideways(plan):
    task = plan_run(None, rma.TeacherConfig()).task
    readouts = task.quantities("read-out", ["friction", "com_left", "velocity"])
    network = StudentNetwork(history=7, frame_width=6, conv_width=6, head=(10,), limb_history=0)
    source = plan.student(network, readouts)
    params = {"student": shaken(jax.eval_shape(lambda: plan.initial_student(KEY, source)))}
    history = jax.random.normal(KEY, (5, 7, plan.spec.frame_size))
    seen, image = (source(params, h, {}) for h in (history, plan.spec.mirror_frame(history)))
    np.testing.assert_allclose(image.latent, seen.latent * np.r_[[1, -1] * 4, 1, -1, 1], atol=1e-5)
    assert np.abs(seen.latent).min() > 1e-5
    for name, signs in {"friction": [1], "com_left": [-1], "velocity": [1, -1, 1]}.items():
        np.testing.assert_allclose(
            image.readouts[name], seen.readouts[name] * np.array(signs), atol=1e-5
        )
