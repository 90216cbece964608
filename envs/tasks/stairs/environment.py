"""The walk's episodes, with the rewards that get a robot to lift its feet over steps."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.ground.scan import around
from envs.simulator import SimState
from envs.tasks.walk.environment import CONTACT_FORCE, WalkEnvironment, WalkState
from envs.tasks.walk.motion import Motion

_FORWARD = np.array([0, 0.12, -0.12, 0, 0], np.float32)
_LEFT = np.array([0, 0, 0, 0.05, -0.05], np.float32)
"""The places around a foot whose ground it must clear, in metres."""


class StairsEnvironment(WalkEnvironment):
    def motion(self, before: WalkState, sim: SimState) -> Motion:
        """A foot's height is taken over the highest ground near it, so it rises before a riser."""
        feet = sim.readings.foot_pos
        places = around(feet, sim.physics.qpos, _FORWARD, _LEFT)
        ground = self.simulator.ground.heights(places, self.simulator.factors(sim))
        highest = ground.reshape(*feet.shape[:2], -1).max(axis=-1)
        foot_height = feet[..., 2] - self.robot.foot_radius - highest
        return super().motion(before, sim)._replace(foot_height=foot_height)


def step_over(motion: Motion) -> Array:
    """Linear in what the swinging feet lack, as a bell is flat wherever a foot is far too low."""
    shortfall = jnp.maximum(motion.wanted_foot_height - motion.foot_height, 0)
    shortfall = jnp.where(motion.wanted_foot_height > 0, shortfall, 0)
    return jnp.maximum(1 - shortfall.mean(axis=-1) / 0.12, 0)


def square_up(motion: Motion) -> Array:
    """For turning to face the stairs. Without it, a robot veers until it walks along a tread."""
    uncommanded = motion.angular_velocity[:, 2] - motion.command.yaw_rate
    return jnp.clip(0.5 - motion.askew * uncommanded, 0, 1)


def collision(motion: Motion) -> Array:
    """The count of shins, thighs and trunk that touch the ground."""
    return jnp.sum(motion.body_force > CONTACT_FORCE, axis=-1).astype(float)
