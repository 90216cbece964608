"""What a latent carries, and how many of its dimensions are in use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import jax
import numpy as np

from envs.tasks.environment import Environment
from rma.evaluate.closed_loop import ClosedLoop, Step
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.rollout import Rollouts, Transition
from rma.learn.sources import TrueLatent

Truth = Mapping[str, np.ndarray]
Encode = Callable[[Truth], np.ndarray]

_ROBOTS = 512
_DRAWS = 8192
_TRACED = 4


@dataclass(frozen=True)
class Meaning:
    shares: dict[str, list[float]]
    """By factor, the share of each dimension's variance left when all the others are held."""
    decoded: dict[str, float]
    """By factor, the held-out R² of a quadratic in z."""
    variances: list[float]
    """The share of z's variance along each principal component."""

    @property
    def used(self) -> int:
        """The components that hold 95% of the variance."""
        return int(np.searchsorted(np.cumsum(self.variances), 0.95 * sum(self.variances))) + 1


def sample_latents(
    environment: Environment, controller: Controller, params: Params, seed: int
) -> tuple[Truth, np.ndarray]:
    """The truth and the latent of many robots, once each has had time to fill its history."""
    rollouts = Rollouts(environment, controller, explore=False)
    steps = controller.source.history_length + 25

    def keep(step: Transition) -> Any:
        return step.before.observation.truth, step.control.estimates.latent

    @jax.jit
    def run(params: Params, key: jax.Array) -> Any:
        keys = jax.random.split(key, steps + 1)
        actors = rollouts.start(keys[0], _ROBOTS, 1.0)
        actors = actors._replace(cut=actors.cut + steps)
        return jax.tree.map(lambda x: x[-1], rollouts.run(params, actors, keys[1:], 1.0, keep)[1])

    return jax.device_get(run(params, jax.random.PRNGKey(seed)))


def trace(
    environment: Environment, student: Controller, teacher: TrueLatent, params: Params, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The estimated and the true z, (steps, size), of the first robot that stays up longest."""
    loop = ClosedLoop(environment, student)

    def record(step: Step) -> Any:
        true = teacher.latent(params, step.before.observation.truth)
        return step.control.estimates.latent, true, ~step.before.failed

    @jax.jit
    def run(keys: jax.Array) -> Any:
        return loop.run(params, loop.start(keys[0], _TRACED), keys[1:], record)[1]

    keys = jax.random.split(jax.random.PRNGKey(seed), environment.episode_steps + 1)
    estimated, true, up = jax.device_get(run(keys))
    robot = up.sum(axis=0).argmax()
    return estimated[up[:, robot], robot], true[up[:, robot], robot]


def principal_components(latents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each one's share of the variance, and a row for each, the widest first."""
    _, spread, directions = np.linalg.svd(latents - latents.mean(axis=0), full_matrices=False)
    return spread**2 / (np.sum(spread**2) or 1), directions


def projections(latents: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
    """What to let through of z: all but one dimension, or only the first so many components."""
    size = latents.shape[1]
    directions = principal_components(latents)[1]
    held = {("held", index): np.diag(np.arange(size) != index) for index in range(size)}
    kept = {("components", n): directions[:n].T @ directions[:n] for n in range(size + 1)}
    return {name: matrix.astype(np.float32) for name, matrix in (held | kept).items()}


def meaning(encode: Encode, truth: Truth, seed: int) -> Meaning:
    """Each factor is drawn from `truth` on its own, as a world's couplings would blur them."""
    random = np.random.default_rng(seed)
    first, second = (
        {name: random.choice(values, _DRAWS) for name, values in truth.items()} for _ in range(2)
    )
    z = encode(first)
    varying = [name for name in truth if np.ptp(truth[name], axis=0).any()]
    variance = np.maximum(z.var(axis=0), 1e-12)
    # Jansen's estimate of Sobol's total index.
    moved = {name: z - encode(first | {name: second[name]}) for name in varying}
    return Meaning(
        shares={
            name: (np.mean(d**2, axis=0) / (2 * variance)).tolist() for name, d in moved.items()
        },
        decoded={name: _decoded(z, first[name]) for name in varying},
        variances=principal_components(z)[0].tolist(),
    )


def _decoded(z: np.ndarray, factor: np.ndarray) -> float:
    terms = np.hstack([np.ones((len(z), 1)), z]).T
    features = np.transpose([a * b for a, b in combinations_with_replacement(terms, 2)])
    half = len(z) // 2
    fit = np.linalg.lstsq(features[:half], factor[:half], rcond=1e-6)[0]
    error = features[half:] @ fit - factor[half:]
    return float(1 - np.mean(error**2) / factor[half:].var(axis=0).mean())
