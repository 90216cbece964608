"""From a run's settings to its task and controllers, and from its folder to their weights."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import jax
import jax.numpy as jnp

from envs.errors import InputError, unknown
from envs.factors import FACTORS
from envs.recipes import make_body, make_task
from envs.robot import GO2_MASS, mass_ratio
from envs.tasks.quantities import Quantity
from envs.tasks.walk.environment import WalkTask
from envs.tasks.walk.observations import Quadruped
from rma.config import PolicyName
from rma.learn import ood
from rma.learn.controller import Controller
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Odometer, Params
from rma.learn.residual import Residual
from rma.learn.sources import EstimatedLatent, LatentSource, MeanLatent
from rma.runs import arrays
from rma.runs.run import ResidualRecord, Run, Student

POLICIES: tuple[str, ...] = get_args(PolicyName)


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Recent GPUs otherwise multiply in TF32, under which tasks have failed to learn."""
    with jax.default_matmul_precision("highest"):
        yield


def quantities(kind: str, names: Sequence[str], mass: float = GO2_MASS) -> tuple[Quantity, ...]:
    """With the normalisation that suits a robot of this mass."""
    known = {}
    for name, f in FACTORS.items():
        ratio = mass_ratio(mass, GO2_MASS) ** f.mass_power
        known[name] = Quantity(name, f.size, ratio * f.centre, ratio * f.scale, f.log, f.unit)
    known["velocity"] = Quantity("velocity", size=3, scale=0.4, unit="m/s")
    known["highest_ground"] = Quantity("highest_ground", scale=0.03, unit="m")
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in dict.fromkeys(names))


def training_task(run: Run, engine: str, readouts: Sequence[str] = ()) -> WalkTask:
    return make_task(run.robot, run.world, engine, run.config.task, (*run.watched, *readouts))


def network_factory(run: Run) -> NetworkFactory:
    config, record = run.config, run.record
    body, backbone = make_body(run.robot, config.task), run.method.backbone
    return NetworkFactory(
        body, config.networks, config.latent_dim, record.privileged, record.told, backbone
    )


def estimated_latent(run: Run, student: Student) -> EstimatedLatent:
    odometer = Odometer(Quadruped.limbs, "velocity", outputs=3)
    source = network_factory(run).student(student.config.network, student.record.readouts, odometer)
    return replace(source, squashed=not run.method.has_teacher)


def policies(run: Run) -> tuple[str, ...]:
    return POLICIES if run.method.has_teacher else POLICIES[1:]


def load_policy(run: Run, policy: str) -> tuple[Controller, Params]:
    """With RUN:name, all three policies are those of the teacher that this student learnt from."""
    if policy not in POLICIES:
        raise unknown("policy", policy, POLICIES)
    if policy not in policies(run):
        raise InputError(f"{run.path} has no teacher: its method is {run.config.method}")
    plan = network_factory(run)
    if policy == "student":
        return plan.controller(estimated_latent(run, run.student())), student_weights(run)
    weights = student_weights(run) if run.student_name else teacher_weights(run)
    weights["policy"] = weights.get("untuned_policy", weights["policy"])
    return plan.controller(plan.teacher if policy == "teacher" else MeanLatent()), weights


def load_snapshot(run: Run, path: Path) -> tuple[Controller, Params]:
    """What drove the first phase at that time: the teacher, or the student if there is none."""
    plan, like = network_factory(run), _teacher_shapes(run)
    source: LatentSource = plan.teacher
    if not run.method.has_teacher:
        source, like = estimated_latent(run, run.student()), student_shapes(run, run.student())
    actor = {name: like[name] for name in ("policy", "encoder", "student") if name in like}
    return plan.controller(source), arrays.load(path, actor)


def require_log_reader(run: Run) -> None:
    if run.config.task.published:
        raise InputError(f"{run.path} has the published recipe, whose foot contacts logs lack")


def policy_hash(params: Params, policy: str = "student") -> str:
    """Of just those weights that decide how the robot moves."""
    source = {"teacher": "encoder", "student": "student", "no-adapt": "latent_mean"}[policy]
    names = ["policy", source]
    if policy == "student" and "residual" in params:  # It acts on the velocity that is read out.
        names += [name for name in ("residual", "odometer") if name in params]
    return arrays.fingerprint({name: params[name] for name in names})


def student_hash(run: Run) -> str:
    return policy_hash(student_weights(run))


def with_residual(run: Run, weights: Params, record: ResidualRecord | None) -> Params:
    frozen = {name: own for name, own in weights.items() if name != "residual"}
    if record is None:
        return frozen
    bounds = record.command_bound, record.target_bound / run.config.task.action_scale
    return frozen | {"residual": Residual(*(jnp.array(x, float) for x in (record.gains, *bounds)))}


def teacher_weights(run: Run) -> Params:
    return run.teacher.load_weights(_teacher_shapes(run))


def student_weights(run: Run) -> Params:
    student = run.student()
    like, odometer = student_shapes(run, student), estimated_latent(run, student).odometer
    if run.method.changes_policy:
        like["untuned_policy"] = like["policy"]
    if student.record.cotraining and odometer:
        history = jnp.zeros((1, student.config.network.history, Quadruped.frame_size))
        like["odometer"] = jax.eval_shape(odometer.init, jax.random.PRNGKey(0), history)
        like["familiar_replays"] = like["familiar"]
    weights = student.folder.load_weights(like)
    current = arrays.fingerprint(teacher_weights(run))
    if not run.student_name and student.record.teacher_hash != current:
        raise InputError(
            f"the teacher in {run.path} has trained on since its student learnt from it. Train a "
            f"new one with rma student {run.path}, or name the old pair as "
            f"{run.path}:{student.folder.path.name}"
        )
    return with_residual(run, weights, student.record.residual)


def student_shapes(run: Run, student: Student) -> Params:
    """What regression leaves."""
    plan, source = network_factory(run), estimated_latent(run, student)
    summary = jnp.zeros(2 * plan.spec.frame_size)
    return _teacher_shapes(run) | {
        "student": jax.eval_shape(lambda: plan.initial_student(jax.random.PRNGKey(0), source)),
        "familiar": ood.TrainingDistribution(summary, summary, jnp.diag(summary), jnp.zeros(())),
    }


def _teacher_shapes(run: Run) -> Params:
    plan = network_factory(run)
    networks = jax.eval_shape(plan.initial_teacher, jax.random.PRNGKey(0))
    return networks | {"latent_mean": jnp.zeros(plan.latent_size)}
