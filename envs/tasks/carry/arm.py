"""The arm, and its kinematics with the gripper held at one pitch.

A *place* is (..., 3): the distance from the base's axis, the bearing to the left, and the height.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.geometry import to_turned_frame

NAME = "so101"
MJCF = Path(__file__).with_name(f"{NAME}.xml")
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")
PITCH = math.pi / 4
"""Of the gripper, downwards. Its wrist cannot point it straight down over much of the table."""
LEAST_PLACE = np.array([0.19, -0.8, 0.01], np.float32)
MOST_PLACE = np.array([0.32, 0.8, 0.16], np.float32)
"""The gripper can be sent anywhere between these."""


@dataclass(frozen=True, eq=False)
class Arm:
    mjcf: str
    base_x: float
    """Of the axis that it turns about."""
    links: np.ndarray
    """(4, 2). Forward and up at zero angles: to the shoulder, elbow, wrist and tool in turn."""
    max_torque: np.ndarray
    max_grip: float
    """In newtons, on each finger."""
    max_opening: float
    """Between the pads, in metres."""
    kp: float = 20.0
    """So soft that 0.4 kg in the gripper sags by 2 cm."""
    kd: float = 0.0
    joints: tuple[str, ...] = JOINTS

    @staticmethod
    def of(mjcf: str) -> "Arm":
        model = mujoco.MjModel.from_xml_string(mjcf)
        base = model.body("shoulder").pos
        shoulder = model.body("upper_arm").pos + base * [0, 0, 1]
        tool = model.body("gripper").pos + model.site("tool").pos
        links = np.array([shoulder, model.body("lower_arm").pos, model.body("wrist").pos, tool])
        finger = model.joint("left_finger")
        return Arm(
            mjcf,
            base_x=float(base[0]),
            links=links[:, ::2].astype(np.float32),
            max_torque=model.jnt_actfrcrange[: len(JOINTS), 1].astype(np.float32),
            max_grip=float(model.jnt_actfrcrange[finger.id, 1]),
            max_opening=2 * float(finger.range[1]),
        )

    def place(self, angles: Array) -> Array:
        """Of the tool, which is the point between the pads. `angles` are (..., joints)."""
        distance, height = self.links[0]
        pitch: Array | float = 0.0
        for joint, (forward, up) in enumerate(self.links[1:], start=1):
            pitch = pitch + angles[..., joint]
            distance = distance + forward * jnp.cos(pitch) + up * jnp.sin(pitch)
            height = height + up * jnp.cos(pitch) - forward * jnp.sin(pitch)
        return jnp.stack([distance, -angles[..., 0], height], axis=-1)

    def angles(self, place: Array) -> Array:
        """The inverse of `place`, with the elbow up and the gripper at `PITCH`."""
        upper, lower, hand = np.linalg.norm(self.links[1:], axis=-1).tolist()
        upper_rise, lower_rise = np.arctan2(self.links[1:3, 1], self.links[1:3, 0]).tolist()
        forward = place[..., 0] - self.links[0, 0] - hand * math.cos(PITCH)
        up = place[..., 2] - self.links[0, 1] + hand * math.sin(PITCH)

        # The triangle of shoulder, elbow and wrist, by the law of cosines.
        squared = forward**2 + up**2
        at_shoulder = jnp.arccos((upper**2 + squared - lower**2) / (2 * upper * jnp.sqrt(squared)))
        bend = jnp.arccos((squared - upper**2 - lower**2) / (2 * upper * lower))
        lift = upper_rise - jnp.arctan(up / forward) - at_shoulder
        elbow = bend - upper_rise + lower_rise
        no_roll = jnp.zeros_like(lift)
        return jnp.stack([-place[..., 1], lift, elbow, PITCH - lift - elbow, no_roll], axis=-1)

    def point(self, place: Array) -> Array:
        """A place as x, y and z."""
        distance, bearing, height = jnp.unstack(place, axis=-1)
        x = self.base_x + distance * jnp.cos(bearing)
        return jnp.stack([x, distance * jnp.sin(bearing), height], axis=-1)


def seen_from(place: Array, vector: Array) -> Array:
    """A vector of the world as (outwards, left[, up]) for a gripper at this place."""
    return to_turned_frame(vector, place[..., 1])
