"""How the carry is drawn."""

from dataclasses import dataclass

import jax.numpy as jnp
import mujoco
from jax import Array

from envs.tasks.carry.arm import Arm
from envs.tasks.carry.environment import CarryState
from envs.tasks.carry.rewards import AT_GOAL
from envs.tasks.scenery import View


@dataclass(frozen=True)
class CarryScenery:
    arm: Arm
    view = View(look_at=(0.2, 0, 0.13), distance=0.62, azimuth=130, elevation=-26)
    shown = ("payload", "box_size", "friction")
    sized = "box"
    floor = "table"
    failures = ("dropped", "crushed")

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_string(self.arm.mjcf)
        goal = spec.worldbody.add_body(name="goal", mocap=True)
        goal.add_geom(size=[AT_GOAL, 0, 0], rgba=[0, 0.62, 0.45, 0.35], material="")
        return spec

    def pose(self, state: CarryState) -> dict[str, Array]:
        return {
            "qpos": state.sim.physics.qpos,
            "mocap_pos": state.observation.command[:, None],
            "size": jnp.tile(state.observation.truth["box_size"] / 2, 3),
            "failure": (state.damage >= 1).astype(int),
        }
