"""The paper's baseline keeps the z that the student estimates at its first step."""

import jax
import numpy as np

from rma.evaluate.closed_loop import ClosedLoop
from rma.evaluate.first_estimate import FirstEstimate
from tests.learn import toy


def test_it_starts_as_the_student_and_then_keeps_that_z():
    key = jax.random.PRNGKey(0)
    weights = toy.PLAN.initial_teacher(key)
    weights["student"] = toy.PLAN.initial_student(key, toy.ESTIMATE)
    weights = jax.tree.map(lambda x: x + 0.1 * jax.random.normal(key, x.shape), weights)

    def walk(controller):
        loop = ClosedLoop(toy.Wind(), controller)
        keys = jax.random.split(key, 4)
        return loop.run(weights, loop.start(key, 3), keys, lambda step: step.control)[1]

    student = walk(toy.STUDENT)
    frozen = walk(FirstEstimate(toy.STUDENT, toy.PLAN.latent_size))
    np.testing.assert_allclose(frozen.targets[0], student.targets[0], atol=1e-6)
    first = np.broadcast_to(student.estimates.latent[0], student.estimates.latent.shape)
    np.testing.assert_allclose(frozen.estimates.latent, first, atol=1e-6)
    assert np.abs(student.estimates.latent - first).max() > 1e-3
