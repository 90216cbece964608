"""A task with a known answer: cancel a hidden wind. The best action is minus the wind.

The sensor reads the last step's drift, wind + action, so one frame of history gives the wind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from envs.tasks.quantities import Quantity
from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.factory import NetworkFactory

WIND = (Quantity("wind", scale=0.6),)
NETWORKS = TeacherNetworks(encoder=(16,), policy=(32,), critic=(32,), min_std=0.05)


class Observation(NamedTuple):
    sensors: dict
    command: jax.Array
    truth: dict


class State(NamedTuple):
    observation: Observation
    steps: jax.Array


class Outcome(NamedTuple):
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    diverged: jax.Array
    metrics: dict


@dataclass(frozen=True)
class Wind:
    episode_steps: int = 12
    breaks_at: int = -1
    """Environment 0 turns to NaN on this step of each episode."""
    gale: float = 1.0
    """A wind above this ends the episode as a fall."""

    def reset(self, key, count, difficulty, conditions=None):
        wind, zero = jax.random.uniform(key, (count, 1), minval=-1), jnp.zeros((count, 1))
        wind = wind if conditions is None else conditions
        seen = Observation({"drift": zero, "sent": zero}, zero, {"wind": wind, "drift": zero})
        return State(seen, jnp.zeros(count, int))

    def step(self, key, state, targets, difficulty):
        wind, steps = state.observation.truth["wind"], state.steps + 1
        broken = (steps == self.breaks_at) & (jnp.arange(len(steps)) == 0)
        drift = jnp.where(broken[:, None], jnp.nan, wind + targets)
        seen = Observation(
            {"drift": drift, "sent": targets}, 0 * wind, {"wind": wind, "drift": drift}
        )
        error, fell = jnp.abs(drift[:, 0]), wind[:, 0] > self.gale
        outcome = Outcome(1 - error, fell, steps >= self.episode_steps, broken, {"error": error})
        return State(seen, steps), outcome

    def conditions(self, state):
        return state.observation.truth["wind"]


@dataclass(frozen=True)
class Blindfold:
    """The policy sees nothing, so all that it knows of the wind comes through z."""

    action_size = 1
    frame_size = 2
    input_size = 1
    phase_step = 0.3

    def frame(self, sensors):
        return jnp.hstack([sensors["drift"], sensors["sent"]])

    def policy_input(self, sensors, command, previous_action, phase):
        return command

    def targets(self, action):
        return action

    def mirror_truth(self, truth):
        return jax.tree.map(jnp.negative, truth)

    mirror_frame = mirror_input = mirror_action = mirror_truth


PLAN = NetworkFactory(Blindfold(), NETWORKS, 2, WIND)
STUDENT_NETWORK = StudentNetwork(history=4, frame_width=8, conv_width=16, head=(32,))
ESTIMATE = PLAN.student(STUDENT_NETWORK, WIND)
TEACHER, STUDENT = PLAN.controller(PLAN.teacher), PLAN.controller(ESTIMATE)


def train(learner, state, updates):
    for update in range(updates):
        state, metrics = learner.update(state, update / updates)
    return state, metrics


def play(controller, params, winds, steps=1):
    """The last control, after acting in these winds."""
    state = Wind().reset(jax.random.PRNGKey(0), len(winds), 1.0)
    state.observation.truth["wind"] = jnp.asarray(winds)[:, None]
    memory = controller.start(len(winds))
    for _ in range(steps):
        control, memory = controller.step(params, memory, *state.observation)
        state, _ = Wind().step(None, state, control.targets, 1.0)
    return control
