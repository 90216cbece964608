"""A method of your own: the student learns the teacher's actions, as in rsl_rl's distillation.

rma run --out runs/actions --teacher.method examples/distil_actions.py

The error in the action trains the adaptation module and the student's own copy of the policy.
Nothing holds the student's z to the teacher's, so the two need not mean the same.
"""

import jax.numpy as jnp
from jax import Array

import rma


def action_error(student: rma.Prediction, teacher: rma.Prediction) -> Array:
    """Each action is (batch, action size), for a step that the student itself reached."""
    return jnp.mean((student.action - teacher.action) ** 2)


METHOD = rma.Method(student_loss=action_error, trains_policy=True)
