"""Both phases on someone else's task, through the same learners and the same loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.errors import InputError, unknown
from envs.settings import override, to_dict
from envs.tasks.brax import SENSED, BraxBody, BraxTask, Observation
from envs.tasks.quantities import Quantity
from rma.config import BraxConfig
from rma.files import exclusive, write_toml
from rma.learn.controller import Controller, ControllerState
from rma.learn.distil import Distillation
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.ppo import PPO
from rma.learn.sources import MeanLatent
from rma.report.tables import Table
from rma.runs import arrays
from rma.runs.loaded import Decision, LoadedPolicy, naming_mistakes
from rma.runs.loading import full_precision
from rma.runs.phase import PhaseFolder
from rma.runs.run import create_or_resume
from rma.train.loop import Learner, train

_DRAWS_FOR_SCALES = 4096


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


class _Budget(NamedTuple):
    steps: int
    seed: int
    engine: str = "brax"


@full_precision()
def train_brax(
    env: Any, out: str | Path, hidden: Sequence[str], config: BraxConfig = BraxConfig()
) -> BraxResult:
    """Train a teacher that is told the `hidden` entries of the env's observation, and a student.

    The same call again resumes, or only loads and scores what is finished.
    """
    config, out = _checked(config), Path(out)
    task = BraxTask(env, config.episode_steps)
    plan, key = _blueprint(task, hidden, config), jax.random.PRNGKey(config.seed)
    _begin(out, plan, config)
    with exclusive(out / "task.toml"):
        ppo = PPO(task, plan, plan.teacher, config.ppo)
        budget = _Budget(config.teacher_steps, config.seed)
        teacher = _phase("teacher", ppo, partial(ppo.init, key), out / "teacher", budget)
        teacher = {name: teacher[name] for name in ("encoder", "policy", "latent_mean")}
        distil = Distillation(
            task, plan, plan.student(config.student, plan.privileged), config.distil
        )
        # Named for its teacher, so that one that has trained on gets a new student.
        folder = out / "students" / arrays.fingerprint(teacher)[:8]
        budget = _Budget(config.student_steps, config.seed)
        weights = _phase("student", distil, partial(distil.init, key, teacher), folder, budget)
    sources = {"teacher": plan.teacher, "student": distil.student.source, "no-adapt": MeanLatent()}
    policies = {name: _loaded(plan.controller(source), weights) for name, source in sources.items()}
    return _scored(task, policies, config)


def _checked(config: BraxConfig) -> BraxConfig:
    """A brax Env has no mirror, no difficulty and no way to repeat a fall's conditions."""
    config = override(config, {}, "config")
    if config.student.without:
        raise InputError("student.without names a quadruped's signals; leave it empty")
    ppo = replace(config.ppo, retry_share=0, curriculum_steps=0)
    return replace(config, ppo=ppo, networks=replace(config.networks, symmetric=False))


def _blueprint(task: BraxTask, hidden: Sequence[str], config: BraxConfig) -> NetworkFactory:
    obs = jax.eval_shape(task.env.reset, key := jax.random.PRNGKey(0)).obs
    if not isinstance(obs, Mapping) or SENSED not in obs or len(obs) < 2:
        raise InputError(f"the env's obs must be a dict of {SENSED!r} and each hidden value")
    if isinstance(hidden, str) or not hidden:
        raise InputError('hidden is a list of names, such as ["mass"]')
    seen = jax.jit(lambda: task.reset(key, _DRAWS_FOR_SCALES, 1.0).observation)()
    quantities = []
    for name in dict.fromkeys(hidden):
        if name not in seen.truth:
            raise unknown("hidden value", name, seen.truth)
        drawn = np.asarray(seen.truth[name])
        # Rounded, so that another machine finds the same.
        centre, scale = (float(f"{x:.3g}") for x in (drawn.mean(), drawn.std()))
        quantities.append(Quantity(name, drawn.shape[1], centre, scale if np.ptp(drawn) else 1.0))
    body = BraxBody(seen.sensors[SENSED].shape[1], task.env.action_size)
    return NetworkFactory(body, config.networks, config.latent_dim, tuple(quantities))


def _begin(out: Path, plan: NetworkFactory, config: BraxConfig) -> None:
    free = dict.fromkeys(("teacher_steps", "student_steps", "episodes"), 0)
    settings = to_dict(config) | free | {"hidden": [to_dict(q) for q in plan.privileged]}
    taken = "holds something else; choose a new or empty folder"
    create_or_resume(out / "task.toml", settings, BraxConfig(), "folder", taken)


def _phase(label: str, learner: Learner, begin: Any, path: Path, budget: _Budget) -> Params:
    folder, file = PhaseFolder(path), path / "config.toml"
    if not file.exists():
        write_toml(file, {"steps": budget.steps})
    train(label, learner, begin, folder, budget, file)
    return folder.load_weights(jax.eval_shape(lambda: learner.weights(begin())))


def _loaded(controller: Controller, params: Params) -> LoadedPolicy:
    @full_precision()
    def step(state: ControllerState, obs: Mapping[str, Any]) -> tuple[Decision, ControllerState]:
        last_action = controller.spec.targets(state.previous_action)
        with naming_mistakes(obs, len(last_action)):
            control, state = controller.step(params, state, *Observation.of(obs, last_action))
        return Decision(control.targets, *control.estimates), state

    return LoadedPolicy(controller.start, jax.jit(step))


def _scored(task: BraxTask, policies: dict[str, LoadedPolicy], config: BraxConfig) -> BraxResult:
    key, count = jax.random.PRNGKey(-1 - config.seed), config.episodes  # Apart from training's.

    def episodes(policy: LoadedPolicy) -> tuple[Array, Array, Any]:
        def step(carry: Any, _: None) -> tuple[Any, Any]:
            state, memory, going = carry
            decision, memory = policy.step(memory, state.inner.obs)
            pairs = {n: (x, state.observation.truth[n]) for n, x in decision.readouts.items()}
            state, outcome = task.step(key, state, decision.action, 1.0)
            going &= ~outcome.diverged
            row = jnp.where(going, outcome.reward, 0), going, pairs
            return (state, memory, going & ~outcome.terminated), row

        start = task.reset(key, count, 1.0), policy.start(count), jnp.ones(count, bool)
        return jax.lax.scan(step, start, length=task.episode_steps)[1]

    played = {n: jax.device_get(jax.jit(partial(episodes, p))()) for n, p in policies.items()}
    returns = {name: rewards.sum(axis=0) for name, (rewards, _, _) in played.items()}
    _, going, pairs = played["student"]
    scored = going & (np.arange(task.episode_steps) >= config.student.history - 1)[:, None]
    return BraxResult(
        {name: float(each.mean()) for name, each in returns.items()},
        {name: float(each.std() / np.sqrt(count)) for name, each in returns.items()},
        {name: _r_squared(read[scored], true[scored]) for name, (read, true) in pairs.items()},
        policies,
    )


def _r_squared(estimate: np.ndarray, truth: np.ndarray) -> float | None:
    if not len(truth) or not np.ptp(truth, axis=0).any():
        return None
    return float(1 - np.mean((estimate - truth) ** 2) / truth.var(axis=0).mean())
