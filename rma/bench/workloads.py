"""What is timed of our own: training, its two bare parts, and the task under MJX."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jax import Array

from envs.engines import threaded
from envs.engines.base import Forces
from envs.tasks.environment import select
from envs.tasks.walk.environment import WalkState
from rma.bench.clock import Solver, Work
from rma.config import TeacherConfig
from rma.learn.ppo import PPO
from rma.runs import loading
from rma.runs.phase import PhaseFolder
from rma.train.loop import updates
from rma.train.plan import plan_run

_STEPS_IN_A_CALL = 10


class Training:
    """The teacher's loop with its logging, at the curriculum's hard end."""

    def __init__(self, config: TeacherConfig, count: int, scratch: Path) -> None:
        run = plan_run(None, config)
        ppo = replace(config.ppo, environments=count)
        task = run.quadruped.environment(run.config.engine, run.watched)
        plan = loading.network_factory(run)
        self._simulator = task.simulator
        self.engine = run.config.engine
        self._count = count
        self.solver = Solver.of(task.simulator.engine.options, config.task.control_dt)
        self._ppo = PPO(task, plan, plan.teacher, replace(ppo, curriculum_steps=0))
        self._state = jax.jit(self._ppo.init)(jax.random.PRNGKey(0))
        span = range(0, 10**12, self._ppo.steps_per_update)
        folder = PhaseFolder(scratch / str(count))
        self._updates = updates(span, 0, self._ppo, self._state, folder, [], self.engine)

    def whole(self) -> int:
        _, self._state = next(self._updates)
        return self._ppo.steps_per_update

    def close(self) -> None:
        self._updates.close()

    def bare_learner(self) -> Work:
        """On one rollout, again and again."""
        ppo = self._ppo
        state, rollout, key, _ = self._ppo.collect(self._state)

        def work() -> int:
            jax.block_until_ready(ppo.learn(state.train, rollout, key, 0.0))
            return ppo.steps_per_update

        return work

    def bare_physics(self) -> Work:
        """The engine alone, from the states that training has reached."""
        engine = self._simulator.engine
        substeps = self.solver.physics_steps
        if self.engine == "mujoco":
            # The batch that training steps, with each robot's own masses and friction.
            with mock.patch.object(threaded, "scratch_batch", wraps=threaded.scratch_batch) as spy:
                self.whole()
            batch = threaded.scratch_batch(*spy.call_args.args).batch
            start = {name: batch.bind(name).copy() for name in ("qpos", "qvel", "qfrc_applied")}

            def step() -> None:
                for name, values in start.items():
                    batch.bind(name)[:] = values
                batch.step()

        else:
            sim = self._state.rollout.environment.sim
            compiled = jax.jit(engine.step)
            torque = jnp.zeros_like(sim.physics.qvel).at[:, 6:].set(sim.torque)
            forces = Forces(torque, jnp.zeros((self._count, 3)), None)

            def step() -> None:
                jax.block_until_ready(compiled({}, sim.physics, forces))

        def work() -> int:
            for _ in range(substeps):
                step()
            return self._count

        return work


def mjx_stepping(config: TeacherConfig, count: int, engine: str = "mjx") -> tuple[Work, Solver]:
    """With the training world's randomisation, rewards and resets."""
    run = plan_run(None, config)
    task = run.quadruped.environment(engine, run.watched)
    body = loading.network_factory(run).spec

    def step(key: Array, state: WalkState, action: Array) -> tuple[WalkState, Array]:
        step_key, reset_key = jax.random.split(key)
        state, outcome = task.step(step_key, state, body.targets(action))
        ended = outcome.terminated | outcome.truncated | outcome.diverged
        return select(ended, task.reset(reset_key, count), state), outcome.reward

    solver = Solver.of(task.simulator.engine.options, config.task.control_dt)
    return random_stepping(lambda key: task.reset(key, count), step, count), solver


def random_stepping(
    reset: Callable[[Array], Any],
    step: Callable[[Array, Any, Array], tuple[Any, Array]],
    count: int,
) -> Work:
    """`step` gives the next state and the reward, which is kept so that it is really computed."""

    @jax.jit
    def run(key: Array, state: Any) -> tuple[Array, Any, Array]:
        def one(state: Any, key: Array) -> tuple[Any, Array]:
            step_key, action_key = jax.random.split(key)
            return step(step_key, state, 0.5 * jax.random.normal(action_key, (count, 12)))

        keys = jax.random.split(key, _STEPS_IN_A_CALL + 1)
        return keys[0], *jax.lax.scan(one, state, keys[1:])

    key = jax.random.PRNGKey(0)
    # Without weak types, or the second call would compile again.
    state = jax.tree.map(lambda x: jnp.asarray(x, x.dtype), jax.jit(reset)(key))

    def work() -> int:
        nonlocal key, state
        key, state, _ = jax.block_until_ready(run(key, state))
        return count * _STEPS_IN_A_CALL

    return work
