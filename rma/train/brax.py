"""Both phases on a brax Env that a program hands over, with no file and so no run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envs.errors import InputError
from envs.settings import override, to_dict
from envs.tasks.brax import Brax
from envs.tasks.task import Setup
from rma.config import BraxConfig
from rma.evaluate.episodes import player
from rma.evaluate.score import score_readouts
from rma.files import exclusive, write_toml
from rma.learn.distil import Distillation
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.ppo import PPO
from rma.learn.sources import LatentSource, MeanLatent
from rma.report.tables import Table
from rma.runs import arrays
from rma.runs.guards import create_or_resume
from rma.runs.loaded import LoadedPolicy, loaded_policy
from rma.runs.loading import full_precision
from rma.runs.phase import PhaseFolder
from rma.train.env_signature import require_same_env
from rma.train.loop import Budget, Learner, train


@dataclass(frozen=True)
class BraxResult:
    returns: dict[str, float]
    """An episode's mean sum of rewards, by policy."""
    standard_errors: dict[str, float]
    r_squared: dict[str, float | None]
    """Of the student's read-out of each hidden value, once it has a full history."""
    policies: dict[str, LoadedPolicy] = field(repr=False)

    def __str__(self) -> str:
        rows = [[n, f"{r:.4g}", f"{self.standard_errors[n]:.2g}"] for n, r in self.returns.items()]
        read = (f"{n} {r:.2f}" for n, r in self.r_squared.items() if r is not None)
        table = Table("On the same episodes", ["policy", "return", "standard error"], rows)
        return f"{table}\nR² of the student's read-outs: {', '.join(read) or 'none'}"


@full_precision()
def train_brax(
    env: Any, out: str | Path, hidden: Sequence[str], config: BraxConfig = BraxConfig()
) -> BraxResult:
    """Train a teacher that is told the `hidden` entries of the env's observation, and a student.

    The same call again resumes, or only loads and scores what is finished.
    """
    config = _checked(config)
    out = Path(out)
    task = Brax(env, hidden, config.episode_steps).set_up(Setup())
    environment = task.environment("brax")
    quantities = task.quantities("hidden value", task.privileged)
    factory = NetworkFactory(task.spec, config.networks, config.latent_dim, quantities)
    student = factory.student(config.student, quantities)
    key = jax.random.PRNGKey(config.seed)

    _begin(out, factory, config)
    with exclusive(out / "task.toml"):
        require_same_env(out / "env.json", environment, task.spec.action_size)
        ppo = PPO(environment, factory, factory.teacher, config.ppo)
        budget = Budget(config.teacher_steps, config.seed, "brax")
        teacher = _phase("teacher", ppo, partial(ppo.init, key), out / "teacher", budget)
        teacher = {name: teacher[name] for name in ("encoder", "policy", "latent_mean")}

        distil = Distillation(environment, factory, student, config.distil)
        # Named for its teacher, so that one that has trained on gets a new student.
        folder = out / "students" / arrays.fingerprint(teacher)[:8]
        budget = Budget(config.student_steps, config.seed, "brax")
        weights = _phase("student", distil, partial(distil.init, key, teacher), folder, budget)

    sources: dict[str, LatentSource] = {
        "teacher": factory.teacher,
        "student": student,
        "no-adapt": MeanLatent(),
    }
    controllers = {name: factory.controller(source) for name, source in sources.items()}
    seed = -1 - config.seed  # Apart from training's.
    played = {
        name: player(environment, controller, task.world, config.episodes)(weights, seed)
        for name, controller in controllers.items()
    }
    returns = {name: np.asarray(episodes.metrics["reward"]) for name, episodes in played.items()}
    r_squared: dict[str, float | None] = dict.fromkeys(task.readouts)
    for name, readout in score_readouts(played["student"], dict.fromkeys(r_squared, "")).items():
        r_squared[name] = readout.r2
    return BraxResult(
        returns={name: float(each.mean()) for name, each in returns.items()},
        standard_errors={name: float(x.std() / len(x) ** 0.5) for name, x in returns.items()},
        r_squared=r_squared,
        policies={name: loaded_policy(task, each, weights) for name, each in controllers.items()},
    )


def _checked(config: BraxConfig) -> BraxConfig:
    """A brax Env has no mirror, no difficulty and no way to repeat a fall's conditions."""
    config = override(config, {}, "config")
    if config.student.without:
        raise InputError("student.without names a quadruped's signals; leave it empty")
    ppo = replace(config.ppo, retry_share=0, curriculum_steps=0)
    return replace(config, ppo=ppo, networks=replace(config.networks, symmetric=False))


def _begin(out: Path, factory: NetworkFactory, config: BraxConfig) -> None:
    free = dict.fromkeys(("teacher_steps", "student_steps", "episodes"), 0)
    settings = to_dict(config) | free | {"hidden": [to_dict(q) for q in factory.privileged]}
    taken = "holds something else; choose a new or empty folder"
    create_or_resume(out / "task.toml", settings, BraxConfig(), "folder", taken)


def _phase(
    label: str, learner: Learner, initial_state: Callable[[], Any], path: Path, budget: Budget
) -> Params:
    folder = PhaseFolder(path)
    config_file = path / "config.toml"
    if not config_file.exists():
        write_toml(config_file, {"steps": budget.steps})
    train(label, learner, initial_state, folder, budget, config_file)
    return folder.load_weights(jax.eval_shape(lambda: learner.weights(initial_state())))
