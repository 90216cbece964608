"""From a run's settings to its task and controllers, and from its folder to their weights."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from envs.embodiment import Quadruped
from envs.errors import InputError, unknown
from envs.factors import FACTORS
from envs.robot import GO2_MASS, mass_ratio
from envs.task import WalkTask
from rma.learn import novelty
from rma.learn.controller import Controller, EstimatedLatent, LatentSource, MeanLatent, TrueLatent
from rma.learn.networks import Encoder, Odometer, Policy
from rma.learn.protocol import Params
from rma.learn.quantities import Quantity
from rma.runs import arrays
from rma.runs.phase import PhaseFolder
from rma.runs.run import Run, Student

POLICIES = ("teacher", "student", "no-adapt")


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
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in dict.fromkeys(names))


def training_task(run: Run, engine: str, readouts: Sequence[str] = ()) -> WalkTask:
    return WalkTask(run.robot, run.world, engine, run.config.task, (*run.privileged, *readouts))


def true_latent(run: Run) -> TrueLatent:
    return TrueLatent(Encoder(run.config.networks, run.config.latent_dim), run.record.privileged)


def estimated_latent(run: Run, student: Student) -> EstimatedLatent:
    network, odometer = student.config.network, Odometer(Quadruped.limbs, "velocity", outputs=3)
    return EstimatedLatent(network, run.config.latent_dim, student.record.readouts, odometer)


def controller(run: Run, source: LatentSource) -> Controller:
    body = Quadruped(run.robot.home, run.config.task)
    return Controller(body, Policy(run.config.networks, body.action_size), source)


def load_policy(run: Run, policy: str) -> tuple[Controller, Params]:
    """With RUN:name, all three policies are those of the teacher that this student learnt from."""
    if policy not in POLICIES:
        raise unknown("policy", policy, POLICIES)
    if policy == "student":
        return controller(run, estimated_latent(run, run.student())), student_weights(run)
    source = true_latent(run) if policy == "teacher" else MeanLatent()
    weights = student_weights(run) if run.student_name else teacher_weights(run)
    return controller(run, source), weights


def policy_hash(params: Params, policy: str = "student") -> str:
    """Of just those weights that decide how the robot moves."""
    source = {"teacher": "encoder", "student": "student", "no-adapt": "latent_mean"}[policy]
    return arrays.fingerprint({name: params[name] for name in ("policy", source)})


def teacher_weights(run: Run) -> Params:
    return load_weights(run.teacher, _teacher_shapes(run))


def student_weights(run: Run) -> Params:
    student = run.student()
    source = estimated_latent(run, student)
    history = controller(run, source).start(1).history
    summary = jnp.zeros(2 * history.shape[-1])
    familiar = novelty.Familiar(summary, summary, jnp.diag(summary), jnp.zeros(()))
    like = _teacher_shapes(run) | {
        "student": jax.eval_shape(source.network.init, jax.random.PRNGKey(0), history),
        "familiar": familiar,
    }
    if student.record.cotraining and source.odometer:
        odometer = jax.eval_shape(source.odometer.init, jax.random.PRNGKey(0), history)
        like |= {"familiar_replays": familiar, "odometer": odometer}
    weights = load_weights(student.folder, like)
    current = arrays.fingerprint(teacher_weights(run))
    if not run.student_name and student.record.teacher_hash != current:
        raise InputError(
            f"the teacher in {run.path} has trained on since its student learnt from it. Train a "
            f"new one with rma student {run.path}, or name the old pair as "
            f"{run.path}:{student.folder.path.name}"
        )
    return weights


def load_weights(folder: PhaseFolder, like: Any) -> Params:
    if not folder.trained_steps:
        raise InputError(f"{folder.path} has not finished training; its command again resumes it")
    return arrays.load(folder.weights_path, like)


def _teacher_shapes(run: Run) -> Params:
    source, key = true_latent(run), jax.random.PRNGKey(0)
    teacher = controller(run, source)

    def build() -> Params:
        privileged = jnp.zeros((1, sum(quantity.size for quantity in source.privileged)))
        latent, encoder = source.encoder.init_with_output(key, privileged)
        policy = teacher.policy.init(key, jnp.zeros((1, Quadruped.input_size)), latent)
        return {"encoder": encoder, "policy": policy, "latent_mean": latent[0]}

    return jax.eval_shape(build)
