"""What the learners step. Every array has the batch as its first axis."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

Signals = Mapping[str, Array]
"""Named vectors, each of shape (batch, size)."""
Metrics = dict[str, Array]
Tree = TypeVar("Tree")


class Observation(NamedTuple):
    sensors: Signals
    """What a real robot would measure."""
    command: Array
    """(batch, size). A task without commands has a size of 0."""
    truth: Signals
    """What only a simulator knows. The critic sees all of it, and the encoder a named part."""


class Outcome(NamedTuple):
    """The result of one step. Each array has shape (batch,)."""

    reward: Array
    terminated: Array
    """The episode failed, so no reward follows."""
    truncated: Array
    """The episode timed out, so reward would have followed."""
    diverged: Array
    """The simulation blew up, so nothing of this step can be trusted."""
    metrics: Metrics


class Environment(Protocol):
    """Pure functions over a state, which is any pytree of batched arrays with an `observation`.

    An environment never resets itself: its caller swaps in a fresh state. The `difficulty` runs
    from 0 to 1 with the curriculum.
    """

    @property
    def episode_steps(self) -> int: ...

    def reset(self, key: Array, count: int, difficulty: ArrayLike, conditions: Any = None) -> Any:
        """Start `count` episodes in the given `conditions`, or in random ones."""

    def step(
        self, key: Array, state: Any, targets: Array, difficulty: ArrayLike
    ) -> tuple[Any, Outcome]:
        """Advance by one control period. The `targets` are (batch, action size)."""

    def conditions(self, state: Any) -> Any:
        """What makes an episode hard or easy, as a pytree whose leaves are drawn independently.

        PPO uses it to start episodes like those that failed. None if there is nothing to repeat.
        """

    def hold(self, held: Array, before: Any, after: Any) -> Any:
        """The state `after` a step, but with the episodes that are `held` left where they failed.

        An evaluation restarts nothing, and what has failed might blow up if it were stepped on.
        """
        return select(held, before, after)

    def is_at_goal(self, state: Any) -> Array:
        """(batch,). An episode succeeds if it has not failed, and ends with this true."""
        return jnp.ones(len(state.observation.command), bool)

    def reveals(self, state: Any) -> Array:
        """(batch,). Whether the hidden values can be felt now, so that read-outs are scored."""
        return jnp.ones(len(state.observation.command), bool)

    def check_length(self) -> None:
        """Refuse to be scored, if an episode would end before something that its world scripts."""
        return

    def is_within(self, world: Any, state: Any) -> Array:
        """(batch,). Whether each episode's hidden values are ones that `world` could draw."""
        return jnp.ones(len(state.observation.command), bool)


class OtherBehaviour(Environment, Protocol):
    """It misleads a policy into moving as another controller might."""

    def tempo(self, state: Any) -> Array:
        """(batch,). How fast the policy's clock is to run, as a multiple."""

    def logged(self, key: Array, state: Any) -> tuple[Signals, Signals]:
        """The sensors as a log would give them to a student, and the truth."""


def select(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """Choose between two pytrees along their leading axes. Unlike a product, it stops NaN."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, b.ndim)), a, b)

    return jax.tree.map(choose, if_true, if_false)
