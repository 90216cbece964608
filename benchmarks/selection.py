"""The regret of rma select after 10 trials, beside trusting simulation and spreading trials evenly.

python benchmarks/selection.py RUN RUN ...
All is simulated. Each stand-in is drawn from ranges that training lacks, and walks one trial
several times under each candidate. Every draw then takes its trials from those.
"""

import sys

import jax
import numpy as np

from envs.world import Draw, World
from envs.worlds import load_world
from rma.calibrate import gaussian_process, standin
from rma.calibrate.select import simulated_costs
from rma.config import SELECTION_ROBOTS, EvalConfig
from rma.runs.run import open_run

ROBOTS, REPEATS, TRIALS, DRAWS = 16, 8, 10, 100
HIDDEN = {
    "friction": (0.2, 1),
    "payload": (0, 8),
    "motor_strength": (0.6, 1.1),
    "armature": (1, 3.5),
    "damping": (1, 8),
    "joint_friction": (0, 1.2),
    "delay": (0.005, 0.035),
    "back_emf": (1, 1.3),
    "encoder_offset": (-0.03, 0.03),
}


class StandIns(World):
    def draw(self, key, count, difficulty=1.0):
        drawn = super().draw(jax.random.PRNGKey(1), ROBOTS)
        return {name: values.repeat(REPEATS, axis=0) for name, values in drawn.items()}


def regrets(simulated, real, random):
    """Of each way to choose, on one robot whose trials are (candidates, repeats)."""
    truth, trials = real.mean(axis=1), []
    for _ in range(TRIALS):
        tried = gaussian_process.believe(simulated, trials).next_trial()
        trials.append((tried, random.choice(real[tried])))
    order = np.resize(random.permutation(len(real)), TRIALS)
    even = [random.choice(own, np.sum(order == row)).mean() for row, own in enumerate(real)]
    chosen = (
        gaussian_process.believe(simulated, trials).best,
        simulated.mean(axis=1).argmin(),
        np.argmin(even),
    )
    return truth[list(chosen)] - truth.min()


def main(names):
    runs, random = [open_run(name) for name in names], np.random.default_rng(0)
    commands = standin.scripts(1, runs[0].config.task.control_dt, seed=0)[:, 0]
    hidden = StandIns({name: Draw(ends) for name, ends in HIDDEN.items()}, physics_dt=0.005)
    simulated, real = (
        np.array(
            [simulated_costs(run, world, commands, EvalConfig(episodes=count)) for run in runs]
        )
        for world, count in ((load_world("train"), SELECTION_ROBOTS), (hidden, ROBOTS * REPEATS))
    )
    robots = real.reshape(len(runs), ROBOTS, REPEATS).swapaxes(0, 1)
    for name, before, after in zip(names, simulated, real, strict=True):
        print(f"{name}: {before.mean():.3f} m/s in train, {after.mean():.3f} on the stand-ins")
    found = np.mean([[regrets(simulated, own, random) for _ in range(DRAWS)] for own in robots], 1)
    for way, own in zip(
        ("rma select", "best in simulation", "spread evenly"), found.T, strict=True
    ):
        error = (own - found[:, 0]).std(ddof=1) / np.sqrt(ROBOTS)
        print(f"{way}: regret {own.mean():.4f} m/s; its difference from the first ± {error:.4f}")


if __name__ == "__main__":
    main(sys.argv[1:])
