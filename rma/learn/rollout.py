"""A controller acts in a batch of environments, each of which resets when its episode ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Observation, select
from envs.tasks.spec import Spec
from rma.learn.belief import Belief
from rma.learn.controller import Control, Controller, ControllerState
from rma.learn.failures import Failures
from rma.learn.networks import Params

Tree = TypeVar("Tree")


class Situation(NamedTuple):
    """Everything that an action depends on, except the history."""

    observation: Observation
    previous_action: Array
    phase: Array

    def policy_input(self, spec: Spec) -> Array:
        """What the policy sees beside z, (..., input size)."""
        seen = self.observation
        return spec.policy_input(seen.sensors, seen.command, self.previous_action, self.phase)


class RolloutState(NamedTuple):
    environment: Any
    controller: ControllerState
    age: Array
    """(environments,). The steps taken in this episode."""
    cut: Array
    """(environments,). The age at which this episode is cut short."""
    believed: Array | None
    """The state of the `Belief`, if there is one."""
    failures: Failures | None = None
    """Shared by all the environments. Every other field has a row for each."""

    @property
    def situation(self) -> Situation:
        observation = self.environment.observation
        return Situation(observation, self.controller.previous_action, self.controller.phase)


class Transition(NamedTuple):
    """One step of every environment."""

    before: Situation
    after: Situation
    """Taken before any reset, so that a time-out can bootstrap from its last observation."""
    control: Control
    source_input: Any
    """The history and the truth that the source of z was given. PPO keeps just what it needs."""
    age: Array
    reward: Array
    terminated: Array
    done: Array
    """The episode ended, for whatever reason."""
    diverged: Array


@dataclass(frozen=True)
class Rollouts:
    environment: Environment
    controller: Controller
    explore: bool
    """Sample each action, instead of taking the mean."""
    retry_share: float = 0.0
    """The share of episodes that start in conditions like those of a recent fall."""
    belief: Belief | None = None

    def start(self, key: Array, count: int, difficulty: ArrayLike) -> RolloutState:
        """First episodes are cut at random, or all environments would stay in step for good."""
        reset_key, cut_key = jax.random.split(key)
        cut = jax.random.randint(cut_key, (count,), 1, self.environment.episode_steps + 1)
        state = self._reset(reset_key, count, difficulty, failures=None)
        failures = Failures.empty(self._conditions(state)) if self.retry_share else None
        return state._replace(cut=cut, failures=failures)

    def run(
        self,
        params: Params,
        state: RolloutState,
        keys: Array,
        difficulty: ArrayLike,
        keep: Callable[[Transition], Tree],
    ) -> tuple[RolloutState, Tree, Metrics]:
        """Take a step for each key, and stack what `keep` returns as (steps, environments, ...).

        Each environment's next start is drawn once, here, as few episodes end in any one step.
        An environment that ends twice within the rollout starts in the same way twice.
        """
        failures = state.failures
        _, _, reset_key = jax.random.split(keys[0], 3)
        next_start = self._reset(reset_key, len(state.age), difficulty, failures)

        def step(state: RolloutState, key: Array) -> tuple[RolloutState, Any]:
            stepped, transition, metrics = self._step(params, state, key, difficulty)
            # Whole states are swapped, so nothing of an episode can outlive it.
            next_state = select(transition.done, next_start, stepped)
            ending = (transition.terminated, transition.diverged, self._conditions(state))
            return next_state, (keep(transition), metrics, ending)

        state, (kept, metrics, ending) = jax.lax.scan(step, state._replace(failures=None), keys)
        terminated, diverged, conditions = ending
        if failures is not None:
            state = state._replace(failures=failures.add(conditions, terminated))

        valid_steps = jnp.maximum(jnp.sum(~diverged), 1)
        means = {}
        for name, values in metrics.items():
            means[name if "/" in name else f"task/{name}"] = values.sum() / valid_steps
        means["task/falls_per_episode_length"] = terminated.mean() * self.environment.episode_steps
        means["task/diverged"] = diverged.sum()
        return state, kept, means

    def _step(
        self, params: Params, state: RolloutState, key: Array, difficulty: ArrayLike
    ) -> tuple[RolloutState, Transition, Metrics]:
        action_key, step_key = jax.random.split(key)
        seen = state.environment.observation
        explore = action_key if self.explore else None
        believed, told = None, seen.truth
        if self.belief and state.believed is not None:
            believed, told = self.belief.step(jax.random.fold_in(key, 2), state.believed, told)
        control, controller_state = self.controller.step(
            params, state.controller, seen.sensors, seen.command, told, explore
        )
        environment_state, outcome = self.environment.step(
            step_key, state.environment, control.targets, difficulty
        )
        stepped = RolloutState(
            environment_state, controller_state, state.age + 1, state.cut, believed
        )

        # Nothing of a diverged step is kept, as it may hold NaN.
        diverged = outcome.diverged
        terminated = outcome.terminated & ~diverged
        done = terminated | outcome.truncated | diverged | (stepped.age >= stepped.cut)
        metrics = outcome.metrics | {"reward/total": outcome.reward}
        metrics = {name: jnp.where(diverged, 0, value) for name, value in metrics.items()}
        transition = Transition(
            before=state.situation,
            after=select(diverged, state.situation, stepped.situation),
            control=control,
            source_input=(controller_state.history, told),
            age=state.age,
            reward=metrics["reward/total"],
            terminated=terminated,
            done=done,
            diverged=diverged,
        )
        return stepped, transition, metrics

    def _reset(
        self, key: Array, count: int, difficulty: ArrayLike, failures: Failures | None
    ) -> RolloutState:
        start = self.environment.reset(key, count, difficulty)
        if failures is not None:
            drawn = self.environment.conditions(start)
            mix_key = jax.random.fold_in(key, count)
            conditions = failures.mix(mix_key, drawn, self.retry_share, count)
            start = self.environment.reset(key, count, difficulty, conditions)
        never = jnp.full(count, jnp.iinfo(jnp.int32).max, jnp.int32)
        age = jnp.zeros(count, int)
        believed = self.belief.start(count) if self.belief else None
        return RolloutState(start, self.controller.start(count), age, never, believed)

    def _conditions(self, state: RolloutState) -> Any:
        return self.environment.conditions(state.environment) if self.retry_share else None
