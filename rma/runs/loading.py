"""From a run's settings to its controllers, and from its folder to their weights."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import jax
import jax.numpy as jnp

from envs.camera.filming import without_camera_faults
from envs.errors import InputError, unknown
from envs.tasks.environment import Environment
from envs.tasks.walk.observations import joints_by_leg
from rma.config import PolicyName
from rma.learn import ood
from rma.learn.controller import Controller
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.odometer import Odometer
from rma.learn.residual import Residual
from rma.learn.sources import EstimatedLatent, LatentSource, MeanLatent
from rma.runs import arrays
from rma.runs.phase import PhaseFolder
from rma.runs.run import ResidualRecord, Run, Student

POLICIES: tuple[str, ...] = get_args(PolicyName)


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Recent GPUs otherwise multiply in TF32, under which tasks have failed to learn."""
    with jax.default_matmul_precision("highest"):
        yield


def training_environment(run: Run, engine: str, readouts: Sequence[str] = ()) -> Environment:
    """Its truth holds what the run's teacher reads, and the `readouts`."""
    return run.task.environment(engine, (*run.watched, *readouts))


def network_factory(run: Run) -> NetworkFactory:
    return NetworkFactory(
        run.task.spec,
        run.config.networks,
        run.config.latent_dim,
        run.record.privileged,
        run.record.told,
        run.method.backbone,
    )


def estimated_latent(run: Run, student: Student) -> EstimatedLatent:
    may_have_one = run.reads_logs and not student.config.network.limb_history
    odometer = Odometer(joints_by_leg, "velocity", outputs=3) if may_have_one else None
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
    factory = network_factory(run)
    if policy == "student":
        return factory.controller(estimated_latent(run, run.student())), student_weights(run)
    weights = student_weights(run) if run.student_name else teacher_weights(run)
    weights["policy"] = weights.get("untuned_policy", weights["policy"])
    return factory.controller(factory.teacher if policy == "teacher" else MeanLatent()), weights


def load_snapshot(run: Run, policy: str, path: Path) -> tuple[Controller, Params]:
    """As it was at that time in the first phase, which has a student only if it is the only one."""
    factory = network_factory(run)
    like = _teacher_shapes(run)
    source: LatentSource = factory.teacher
    if policy == "student":
        source = estimated_latent(run, run.student())
        like = student_shapes(run, run.student())
    actor = {name: like[name] for name in ("policy", "encoder", "student") if name in like}
    return factory.controller(source), arrays.load(path, actor)


def require_log_reader(run: Run) -> None:
    if missing := run.quadruped.missing_from_logs:
        raise InputError(f"{run.path}: the task {run.task_name} needs {missing} that logs lack")


def training_world(run: Run, policy: str) -> Any:
    """The world as this policy met it in training."""
    if policy == "student" and run.student().config.clean_camera:
        return without_camera_faults(run.task.world)
    return run.task.world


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
    weights = load_student(run, student, student.folder)
    current = arrays.fingerprint(teacher_weights(run))
    if not run.student_name and student.record.teacher_hash != current:
        raise InputError(
            f"the teacher in {run.path} has trained on since its student learnt from it. Train a "
            f"new one with rma student {run.path}, or name the old pair as "
            f"{run.path}:{student.folder.path.name}"
        )
    return with_residual(run, weights, student.record.residual)


def load_student(run: Run, student: Student, folder: PhaseFolder) -> Params:
    """The weights in this folder, with whatever its training has added to `student_shapes`."""
    like = student_shapes(run, student)
    source = estimated_latent(run, student)
    optional = ood.shapes(source) | {"untuned_policy": like["policy"]}
    if student.record.cotraining and source.odometer:
        history = jnp.zeros((1, source.history_length, source.spec.frame_size))
        optional["odometer"] = jax.eval_shape(source.odometer.init, jax.random.PRNGKey(0), history)
    return folder.load_weights(like | optional, optional.keys() - like.keys())


def student_shapes(run: Run, student: Student) -> Params:
    """What any regression leaves."""
    factory = network_factory(run)
    source = estimated_latent(run, student)
    return _teacher_shapes(run) | {
        "student": jax.eval_shape(lambda: factory.initial_student(jax.random.PRNGKey(0), source)),
        "familiar": ood.shapes(source)["familiar"],
    }


def _teacher_shapes(run: Run) -> Params:
    factory = network_factory(run)
    networks = jax.eval_shape(factory.initial_teacher, jax.random.PRNGKey(0))
    return networks | {"latent_mean": jnp.zeros(factory.latent_size)}
