"""A learner whose one weight counts its updates, for tests of the loop. It works in `.`."""

from pathlib import Path

import jax
import jax.numpy as jnp

from rma.files import write_toml
from rma.runs.phase import PhaseFolder
from rma.train.loop import Budget, train


class Counter:
    steps_per_update = 10

    def __init__(self, meddle):
        self.meddle = meddle

    def update(self, state, progress):
        if not isinstance(state["n"], jax.core.Tracer):  # The check of memory only traces it.
            self.meddle(int(state["n"][0]), progress)
        count = state["n"] + 1
        metrics = {"task/diverged": 0, "reward/total": count[0], "task/falls_per_episode_length": 0}
        return {"n": count}, metrics

    def weights(self, state):
        return state


def count_to(steps, meddle=lambda count, progress: None):
    """`meddle` is called in each update, with the count of those before it."""
    file = Path("config.toml")
    if not file.exists():
        write_toml(file, {"steps": steps})
    folder = PhaseFolder(Path())
    budget = Budget(steps, 0, "mujoco")
    train("count", Counter(meddle), lambda: {"n": jnp.zeros(1)}, folder, budget, file)
    return int(folder.load_weights({"n": jnp.zeros(1)})["n"][0])
