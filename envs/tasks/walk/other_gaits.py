"""Gaits that the policy was never trained on, which it walks because it is misled.

Its clock runs at another tempo. A posture is added to its targets and taken from its readings, its
actions wander, and its motors have other gains. This costs no training, and most robots stay up.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Observation, OtherBehaviour, Outcome, Signals, select
from envs.tasks.walk.environment import WalkEnvironment, WalkState

SECONDS = 3.0
COMMAND_RATIO = (1.35, 1.2, 2.1)
"""Of the fastest commands, to those that the policy was trained on."""
_TEMPO = (0.45, 1.25)  # As a multiple of the policy's own.
_CROUCH = (-0.1, 0.25)  # Radians of thigh. The knee bends twice as far.
_POSTURE = np.tile(np.array([0.15, 0.15, 0.1], np.float32), 4)
_MOST_WANDER = 0.1  # Radians.
_WANDER_KEPT = 0.85
_TORQUE_GAIN_ERROR = 0.05
_TORQUE_NOISE = 0.3  # N·m, for a Go2.
_MORE_NOISE = {"joint_vel": 0.5, "gyro": 0.1}


class Style(NamedTuple):
    """What is drawn for each episode. Each is (batch, 1) or (batch, joints)."""

    tempo: Array
    posture: Array
    wander: Array
    torque_gain: Array
    noisiness: Array


class OtherGaitState(NamedTuple):
    walk: WalkState
    style: Style
    wandered: Array
    """(batch, joints). What is added to the targets now, in units of the style's `wander`."""

    @property
    def observation(self) -> Observation:
        """What the policy is told. Other gains are presented as stronger or weaker motors."""
        sensors, command, truth = self.walk.observation
        sensors = {**sensors, "joint_pos": sensors["joint_pos"] - self.style.posture}
        return Observation(sensors, command, {**truth, "motor_strength": self.walk.sim.drawn["kp"]})


class OtherGaits(OtherBehaviour):
    def __init__(self, walk: WalkEnvironment) -> None:
        self._walk = walk

    @property
    def episode_steps(self) -> int:
        return self._walk.episode_steps

    def reset(
        self, key: Array, count: int, difficulty: ArrayLike = 1.0, conditions: Any = None
    ) -> OtherGaitState:
        walk_key, style_key = jax.random.split(key)
        joints = len(self._walk.robot.joints)
        uniform = jax.random.uniform(style_key, (count, 4 + 2 * joints))
        tempo, crouch, wander, noisiness, posture, gain = jnp.split(
            uniform, [1, 2, 3, 4, 4 + joints], axis=1
        )
        crouch = _between(_CROUCH, crouch) * np.tile(np.array([0, 1, -2], np.float32), 4)
        style = Style(
            tempo=_between(_TEMPO, tempo),
            posture=crouch * np.sign(self._knee_bend) + _POSTURE * (2 * posture - 1),
            wander=_MOST_WANDER * wander,
            torque_gain=1 + _TORQUE_GAIN_ERROR * (2 * gain - 1),
            noisiness=noisiness,
        )
        return OtherGaitState(self._walk.reset(walk_key, count), style, jnp.zeros((count, joints)))

    def step(
        self, key: Array, state: OtherGaitState, targets: Array, difficulty: ArrayLike = 1.0
    ) -> tuple[OtherGaitState, Outcome]:
        walk_key, wander_key = jax.random.split(key)
        fresh = jax.random.normal(wander_key, targets.shape)
        wandered = _WANDER_KEPT * state.wandered + (1 - _WANDER_KEPT**2) ** 0.5 * fresh
        targets = targets + state.style.posture + state.style.wander * wandered
        walk, outcome = self._walk.step(walk_key, state.walk, targets)
        return OtherGaitState(walk, state.style, wandered), outcome

    def conditions(self, state: OtherGaitState) -> None:
        return None

    def hold(self, held: Array, before: OtherGaitState, after: OtherGaitState) -> OtherGaitState:
        return select(held, before, after)

    def tempo(self, state: OtherGaitState) -> Array:
        return state.style.tempo[:, 0]

    def logged(self, key: Array, state: OtherGaitState) -> tuple[Signals, Signals]:
        """As for a real log, the targets are those that give its torque at the usual gains."""
        robot = self._walk.robot
        style = state.style
        drawn = state.walk.sim.drawn
        torque_key, *noise_keys = jax.random.split(key, 1 + len(_MORE_NOISE))
        sensors = dict(state.walk.observation.sensors)
        for noise_key, (name, most) in zip(noise_keys, _MORE_NOISE.items(), strict=True):
            sensors[name] += (
                style.noisiness * most * jax.random.normal(noise_key, sensors[name].shape)
            )

        angle = sensors["joint_pos"]
        damping = robot.kd * sensors["joint_vel"]
        torque = (
            drawn["kp"] * robot.kp * (sensors["applied_target"] - angle) - drawn["kd"] * damping
        )
        noise = _TORQUE_NOISE * robot.leverage * jax.random.normal(torque_key, torque.shape)
        torque = style.torque_gain * torque + style.noisiness * noise
        sensors["applied_target"] = angle + (torque + damping) / robot.kp
        return sensors, state.walk.observation.truth

    @property
    def _knee_bend(self) -> np.ndarray:
        """(joints,). Positive for the legs whose knees point backwards."""
        return np.repeat(-self._walk.robot.home[2::3], 3)


def _between(ends: tuple[float, float], share: Array) -> Array:
    return ends[0] + (ends[1] - ends[0]) * share
