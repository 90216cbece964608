"""What the carry's networks see, and how their action drives the arm.

Both are in the gripper's coordinates: outwards, to the left, and up. The action is the tool's
velocity along those, and the grip.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.carry.arm import JOINTS, LEAST_PLACE, MOST_PLACE, Arm, seen_from
from envs.tasks.environment import Signals
from envs.tasks.spec import InputGroup, Spec

_SPEED = np.array([0.2, 0.8, 0.2], np.float32)
"""Of the tool's place, for one unit of action. The bearing's is in rad/s, and the others in m/s."""
_MOST_ACTION = 2.0
_GRIP_SECONDS = 0.06
"""The grip follows the action this slowly, as one noisy step would otherwise drop the box."""
_MOST_OPENING_FORCE = 4.0
_MIDDLE = np.array([0.26, 0, 0.07], np.float32)
_PLACE_SCALE = np.array([25, 2.5, 20], np.float32)


def carry_spec(arm: Arm, dt: float) -> Spec:
    joints = len(JOINTS)

    def read_place(signals: Signals) -> Array:
        return (arm.place(signals["joint_pos"]) - _MIDDLE) * _PLACE_SCALE

    def read_joint_errors(signals: Signals) -> Array:
        """The sag, which stands for the torques."""
        return 25 * (signals["applied_target"][..., :joints] - signals["joint_pos"])

    def read_gripper(signals: Signals) -> Array:
        grip = jnp.arcsinh(signals["applied_target"][..., joints:])
        return jnp.concatenate([40 * (signals["opening"] - 0.06), 0.7 * grip], axis=-1)

    def towards(name: str, signal: str) -> InputGroup:
        """Both from afar, and to the millimetre."""

        def read(signals: Signals) -> Array:
            place = arm.place(signals["joint_pos"])
            offset = seen_from(place, signals[signal] - arm.point(place))
            return jnp.concatenate([offset / 0.08, jnp.tanh(offset / 0.015)], axis=-1)

        return InputGroup(name, 6, read)

    def change(action: Array) -> Array:
        """The grip grows exponentially, so that it is as fine for a light box as for a heavy."""
        action = jnp.clip(action, -_MOST_ACTION, _MOST_ACTION)
        grip = jnp.clip(jnp.sinh(2 * action[..., 3:]), -_MOST_OPENING_FORCE, arm.max_grip)
        return jnp.concatenate([dt * _SPEED * action[..., :3], grip], axis=-1)

    def from_last(change: Array, signals: Signals) -> Array:
        last = signals["applied_target"]
        place = jnp.clip(arm.place(last) + change[..., :3], LEAST_PLACE, MOST_PLACE)
        kept = math.exp(-dt / _GRIP_SECONDS)
        grip = kept * last[..., joints:] + (1 - kept) * change[..., 3:]
        return jnp.concatenate([arm.angles(place), grip], axis=-1)

    sensed = (
        InputGroup("tool", 3, read_place),
        InputGroup("joint_vel", joints, lambda signals: signals["joint_vel"]),
        InputGroup("joint_errors", joints, read_joint_errors),
        InputGroup("gripper", 2, read_gripper),
        towards("box", "box_pos"),
    )
    previous_action = InputGroup("previous_action", 4, lambda signals: signals["previous_action"])
    return Spec(
        history_groups=sensed,
        policy_groups=(*sensed, towards("goal", "command"), previous_action),
        action_size=4,
        targets=change,
        from_last=from_last,
    )
