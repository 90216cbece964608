"""A controller acting in a batch of environments that restart as their episodes end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Observation
from rma.learn.controller import Control, Controller, ControllerState
from rma.learn.failures import Failures
from rma.learn.networks import Params

Tree = TypeVar("Tree")


class Situation(NamedTuple):
    """All that a decision rests on, but for the history."""

    observation: Observation
    previous_action: Array
    phase: Array


class RolloutState(NamedTuple):
    environment: Any
    controller: ControllerState
    age: Array
    """Steps taken in this episode."""
    cut: Array
    """The age at which this episode is cut short."""
    failures: Failures | None = None
    """Of all the robots together. Everything else has a row for each."""

    @property
    def situation(self) -> Situation:
        memory = self.controller
        return Situation(self.environment.observation, memory.previous_action, memory.phase)


class Transition(NamedTuple):
    before: Situation
    after: Situation
    """From before any restart, as a time-out is valued by where the episode stood."""
    control: Control
    evidence: Any
    """The history that the controller had, or whatever a learner keeps in its place."""
    age: Array
    reward: Array
    terminated: Array
    ended: Array
    """For whatever reason."""
    diverged: Array


def select(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """Choose between two pytrees along their leading axes. Unlike a product, it stops NaN."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, b.ndim)), a, b)

    return jax.tree.map(choose, if_true, if_false)


@dataclass(frozen=True)
class Rollouts:
    environment: Environment
    controller: Controller
    explore: bool
    retry_share: float = 0.0
    """Of episodes, those that start in conditions like a recent fall's."""

    def start(self, key: Array, count: int, difficulty: ArrayLike) -> RolloutState:
        """First episodes are cut at random, or all environments would stay in step for good."""
        reset_key, cut_key = jax.random.split(key)
        cut = jax.random.randint(cut_key, (count,), 1, self.environment.episode_steps + 1)
        actors = self._fresh(reset_key, count, difficulty, None)
        like = self._conditions(actors)
        return actors._replace(cut=cut, failures=Failures.empty(like) if self.retry_share else None)

    def run(
        self,
        params: Params,
        actors: RolloutState,
        keys: Array,
        difficulty: ArrayLike,
        keep: Callable[[Transition], Tree],
    ) -> tuple[RolloutState, Tree, Metrics]:
        """A step for each key. Returns what `keep` takes from each, stacked over time.

        Each robot's next start is drawn once, here, as few end in any one step. A robot that
        ends twice within the rollout starts in the same way twice.
        """
        failures, count = actors.failures, len(actors.age)
        fresh = self._fresh(jax.random.split(keys[0], 3)[2], count, difficulty, failures)

        def step(actors: RolloutState, key: Array) -> tuple[RolloutState, Any]:
            moved, step, metrics = self._step(params, actors, key, difficulty, fresh)
            ending = step.terminated, step.diverged, self._conditions(actors)
            return moved, (keep(step), metrics, *ending)

        actors, (kept, metrics, terminated, diverged, conditions) = jax.lax.scan(
            step, actors._replace(failures=None), keys
        )
        actors = actors._replace(failures=failures and failures.add(conditions, terminated))
        sound = jnp.maximum(jnp.sum(~diverged), 1)
        means = {f"task/{k}" if "/" not in k else k: v.sum() / sound for k, v in metrics.items()}
        falls = terminated.mean() * self.environment.episode_steps
        counts = {"task/falls_per_episode_length": falls, "task/diverged": diverged.sum()}
        return actors, kept, means | counts

    def _conditions(self, actors: RolloutState) -> Any:
        return self.environment.conditions(actors.environment) if self.retry_share else None

    def _fresh(
        self, key: Array, count: int, difficulty: ArrayLike, failures: Failures | None
    ) -> RolloutState:
        never = jnp.full(count, jnp.iinfo(jnp.int32).max, jnp.int32)
        state = self.environment.reset(key, count, difficulty)
        if failures:
            drawn, mix_key = self.environment.conditions(state), jax.random.fold_in(key, count)
            mixed = failures.mix(mix_key, drawn, self.retry_share, count)
            state = self.environment.reset(key, count, difficulty, mixed)
        return RolloutState(state, self.controller.start(count), jnp.zeros(count, int), never)

    def _step(
        self,
        params: Params,
        actors: RolloutState,
        key: Array,
        difficulty: ArrayLike,
        fresh: RolloutState,
    ) -> tuple[RolloutState, Transition, Metrics]:
        action_key, step_key = jax.random.split(key)
        seen, explore = actors.environment.observation, action_key if self.explore else None
        control, memory = self.controller.step(
            params, actors.controller, seen.sensors, seen.command, seen.truth, explore
        )
        state, outcome = self.environment.step(
            step_key, actors.environment, control.targets, difficulty
        )
        moved = RolloutState(state, memory, actors.age + 1, actors.cut)
        diverged, before = outcome.diverged, actors.situation
        terminated = outcome.terminated & ~diverged
        ended = terminated | outcome.truncated | diverged | (moved.age >= moved.cut)
        metrics = outcome.metrics | {"reward/total": outcome.reward}
        metrics = {name: jnp.where(diverged, 0, value) for name, value in metrics.items()}
        transition = Transition(
            before=before,
            after=select(diverged, before, moved.situation),
            control=control,
            evidence=memory.history,
            age=actors.age,
            reward=metrics["reward/total"],
            terminated=terminated,
            ended=ended,
            diverged=diverged,
        )
        # Whole states are swapped, so nothing of an episode can outlive it.
        return select(ended, fresh, moved), transition, metrics
