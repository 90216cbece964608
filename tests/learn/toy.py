"""A task with a known answer: cancel a hidden wind. The best action is minus the wind.

The sensor reads the last step's drift, wind + action, so one frame of history gives the wind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from envs.tasks.environment import Environment, Observation, Outcome
from envs.tasks.quantities import Quantity
from envs.tasks.spec import InputGroup, Spec
from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.factory import NetworkFactory

WIND = (Quantity("wind", scale=0.6),)
NETWORKS = TeacherNetworks(encoder=(16,), policy=(32,), critic=(32,), min_std=0.05)


class State(NamedTuple):
    observation: Observation
    steps: jax.Array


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

    hold = Environment.hold

    def conditions(self, state):
        return state.observation.truth["wind"]


def signal(name):
    """In a mirror the wind blows the other way, so every signal changes sign."""
    return InputGroup(name, 1, read=lambda signals: signals[name], mirror=jnp.negative)


SPEC = Spec(
    history_groups=(signal("drift"), signal("sent")),
    # The command is always zero, so all that the policy knows of the wind comes through z.
    policy_groups=(signal("command"),),
    action_size=1,
    targets=lambda action: action,
    phase_step=0.3,
    mirror_action=jnp.negative,
    mirror_truth=lambda truth: jax.tree.map(jnp.negative, truth),
)
PLAN = NetworkFactory(SPEC, NETWORKS, 2, WIND)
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
