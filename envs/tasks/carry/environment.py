"""The carry's episodes: the simulator, with starts, goals, rewards, and the ways to fail."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.factors.row import Values
from envs.scene import GRAVITY
from envs.tasks.carry import rewards
from envs.tasks.carry.arm import seen_from
from envs.tasks.carry.rewards import Handling
from envs.tasks.carry.simulator import ARM, BOX, FINGERS, ArmSimulator, ArmState
from envs.tasks.environment import Environment, Observation, Outcome, Signals, select
from envs.world import World

# The least and the most of each place, as `arm.py` defines places.
_BOX_PLACES = np.array([[0.23, -0.5, 0], [0.29, 0.5, 0]], np.float32)
_GOALS = np.array([[0.22, -0.5, 0.08], [0.29, 0.5, 0.12]], np.float32)
_ARM_PLACES = np.array([[0.21, -0.5, 0.10], [0.28, 0.5, 0.14]], np.float32)
_BOX_TURN = 0.15  # Radians either way from facing the base.
_OWN_SAG = np.array([0, 0, 0.008], np.float32)
_ON_THE_TABLE = 0.003
_OUT_OF_REACH = 0.45


class CarryState(NamedTuple):
    sim: ArmState
    observation: Observation
    """Its command is the goal of the box's centre, as x, y and z."""
    damage: Array
    """(batch,). At 1 the box is crushed."""
    was_lifted: Array
    held_at_goal: Array
    """(batch,). Seconds for which the box has been there."""


class CarryEnvironment(Environment):
    def __init__(
        self, simulator: ArmSimulator, seconds: float, watched: Sequence[str], *, trial: bool
    ) -> None:
        """In a `trial`, every episode starts with the gripper open and away from the box."""
        self.simulator = simulator
        self.arm = simulator.arm
        self.world = simulator.world
        self._dt = simulator.control_dt
        self._seconds = seconds
        self._watched = watched
        self._trial = trial

    @property
    def episode_steps(self) -> int:
        return max(round(self._seconds / self._dt), 1)

    def reset(
        self, key: Array, count: int, difficulty: ArrayLike = 1.0, conditions: Values | None = None
    ) -> CarryState:
        start_key, factor_key, goal_key, noise_key = jax.random.split(key, 4)
        drawn = conditions or self.world.draw(factor_key, count, difficulty)
        factors = self.world.in_force(drawn, jnp.zeros(count), self.arm)
        qpos, targets = self._start(start_key, factors, difficulty)
        sim = self.simulator.start(noise_key, qpos, targets, drawn)
        goal = self.arm.point(_draw_places(goal_key, count, _GOALS))
        zero = jnp.zeros(count)
        state = CarryState(sim, Observation({}, goal, {}), zero, jnp.zeros(count, bool), zero)
        return self._observed(state)

    def step(
        self, key: Array, state: CarryState, targets: Array, difficulty: ArrayLike = 1.0
    ) -> tuple[CarryState, Outcome]:
        sim_key, factor_key = jax.random.split(key)
        sim = self.simulator.step(sim_key, state.sim, targets)
        now = self._handling(state, sim)
        reward, terms = rewards.reward(now, difficulty)

        # Boxes are sturdier at first, or the policy would learn never to close its gripper.
        excess = jnp.maximum(now.overload * difficulty - 1, 0)
        damage = state.damage + excess * self._dt / rewards.CRUSHING_SECONDS
        was_lifted = state.was_lifted | (now.clearance > rewards.LIFTED)
        is_dropped = was_lifted & (now.clearance < _ON_THE_TABLE)
        is_lost = jnp.linalg.norm(sim.physics.qpos[:, BOX], axis=1) > _OUT_OF_REACH
        is_there = now.goal_error < rewards.AT_GOAL
        metrics = {f"reward/{name}": term for name, term in terms.items()} | {
            "goal_error": now.goal_error,
            "grasped": now.is_grasped.astype(float),
            "at_goal": is_there.astype(float),
            "grip": now.grip,
        }
        outcome = Outcome(
            reward=jnp.where(sim.diverged, 0, reward),
            terminated=((damage >= 1) | is_dropped | is_lost) & ~sim.diverged,
            truncated=sim.steps >= self.episode_steps,
            diverged=sim.diverged,
            metrics={name: jnp.where(sim.diverged, 0, value) for name, value in metrics.items()},
        )

        sim = sim._replace(drawn=self.world.redraw(factor_key, sim.drawn, self._dt, difficulty))
        held_at_goal = jnp.where(is_there, state.held_at_goal + self._dt, 0)
        state = CarryState(sim, state.observation, damage, was_lifted, held_at_goal)
        return self._observed(state), outcome

    def conditions(self, state: CarryState) -> Values:
        return state.sim.drawn

    def hold(self, held: Array, before: CarryState, after: CarryState) -> CarryState:
        """Only the bodies are held. The factors go on being drawn, for `is_within` to see."""
        physics = select(held, before.sim.physics, after.sim.physics)
        return after._replace(sim=after.sim._replace(physics=physics))

    def is_at_goal(self, state: CarryState) -> Array:
        return state.held_at_goal >= rewards.HOLDING_SECONDS

    def reveals(self, state: CarryState) -> Array:
        return state.was_lifted

    def check_length(self) -> None:
        self.world.require_events_before(self._seconds, "an episode")

    def is_within(self, world: World, state: CarryState) -> Array:
        return world.covers(self.simulator.factors(state.sim))

    def _start(self, key: Array, factors: Values, difficulty: ArrayLike) -> tuple[Array, Array]:
        """`qpos` and the targets. In training, many start around the box, on it, or in the air."""
        side = factors["box_size"]
        count = len(side)
        box_key, arm_key, air_key, luck_key = jax.random.split(key, 4)
        luck, turn = jax.random.uniform(luck_key, (2, count, 1))
        helped = 0 if self._trial else 0.8 - 0.5 * difficulty
        is_around = luck < helped
        is_grasped = luck < 0.6 * helped
        is_in_the_air = luck < 0.3 * helped

        on_table = _draw_places(box_key, count, _BOX_PLACES).at[:, 2:].set(side / 2)
        box = jnp.where(is_in_the_air, _draw_places(air_key, count, _GOALS), on_table)
        tool = jnp.where(is_around, box, _draw_places(arm_key, count, _ARM_PLACES))
        yaw = box[:, 1:2] + jnp.where(is_grasped, 0, _BOX_TURN * (2 * turn - 1))
        opening = jnp.where(is_grasped, side, self.arm.max_opening)
        qpos = jnp.hstack(
            [
                self.arm.angles(tool),
                jnp.tile(opening / 2, 2),
                self.arm.point(box),
                geometry.yaw_quat(yaw[:, 0]),
            ]
        )
        grip = jnp.where(is_grasped, 2 * GRAVITY * factors["payload"], 0)
        return qpos, jnp.hstack([self.arm.angles(tool + _OWN_SAG), grip])

    def _handling(self, before: CarryState, sim: ArmState) -> Handling:
        qpos = sim.physics.qpos
        factors = self.simulator.factors(sim)
        tool = self.arm.point(self.arm.place(qpos[:, ARM]))
        moved = sim.target_buffer.last_sent - before.sim.target_buffer.last_sent
        return Handling(
            reach=jnp.linalg.norm(qpos[:, BOX] - tool, axis=1),
            open_share=qpos[:, FINGERS].sum(axis=1) / self.arm.max_opening,
            grip=sim.grip,
            weight=GRAVITY * factors["payload"][:, 0],
            clearance=qpos[:, BOX][:, 2] - factors["box_size"][:, 0] / 2,
            goal_error=jnp.linalg.norm(qpos[:, BOX] - before.observation.command, axis=1),
            motion=jnp.sum((moved[:, ARM] / self._dt) ** 2, axis=1),
        )

    def _observed(self, state: CarryState) -> CarryState:
        seen = Observation(state.sim.sensors, state.observation.command, self._truth(state))
        return state._replace(observation=seen)

    def _truth(self, state: CarryState) -> Signals:
        """The watched factors, and for the critic, how the grasp really stands."""
        qpos, qvel = state.sim.physics
        place = self.arm.place(qpos[:, ARM])
        factors = self.simulator.factors(state.sim)
        truth = {name: factors[name] for name in self._watched}
        if "push" in truth:
            truth["push"] = seen_from(place, truth["push"])
        weight = GRAVITY * factors["payload"]
        return truth | {
            "box_from_tool": seen_from(place, qpos[:, BOX] - self.arm.point(place)),
            "box_velocity": seen_from(place, qvel[:, BOX]),
            "grip_over_weight": jnp.log1p(state.sim.grip[:, None] / weight),
            "damage": state.damage[:, None],
            "was_lifted": state.was_lifted[:, None].astype(float),
        }


def _draw_places(key: Array, count: int, ends: np.ndarray) -> Array:
    return jax.random.uniform(key, (count, 3), minval=ends[0], maxval=ends[1])
