"""A study's cells, each checked and keyed on what decides its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override, to_dict
from envs.world import World
from rma.config import Selection, StudentConfig
from rma.evaluate.adaptation import steady
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.sweep_worlds import holding
from rma.logs.log import Log
from rma.runs import arrays, loading
from rma.runs.learners import distillation_share, other_gait_steps
from rma.runs.run import DEFAULT_STUDENT, Run, open_run
from rma.runs.user_files import METHOD, TASK
from rma.studies.keys import digest, keyed
from rma.studies.plan import Pick, Scoring, Settings, flat, read_plan
from rma.train.joint_student import sharing_network
from rma.train.plan import plan_run
from rma.train.student import resolve_student


class Measure(NamedTuple):
    """One thing to find out about a cell. Its rows are kept, and published, together."""

    table: str
    """scores, or an extra."""
    policy: str
    scored_in: str
    """The name of the world, or of the log."""
    subject: Any
    """The task's world, or the log."""
    details: str
    """A hash of all that it depends on, but for the run and its evaluation's settings."""

    @property
    def needs_student(self) -> bool:
        return self.policy in ("student", "first-estimate")


@dataclass(frozen=True)
class Cell:
    labels: dict[str, Any]
    settings: Settings
    scoring: Scoring
    run: Run
    """As planned: it has no folder."""
    key: str
    """Of its teacher. Cells that differ only in their student or their evaluation share one."""
    student: str
    recipe: str
    """Of what the study asks for, but for seeds and engines. It is the same on any machine."""
    measures: tuple[Measure, ...]

    def __str__(self) -> str:
        labels = self.labels | {"seed": self.settings.teacher.seed}
        return ", ".join(f"{key} = {value}" for key, value in labels.items() if value != "")

    @property
    def twin(self) -> str:
        """Its key, or under A-RMA that of RMA's run, whose teacher is the same."""
        if self.run.config.method != "a-rma":
            return self.key
        return teacher_key(replace(self.run, config=replace(self.run.config, method="rma")))

    def recipe_of(self, measure: Measure) -> str:
        """Rows that share this differ only in their policy, seed, engine and code."""
        return digest(self.recipe, measure.details)

    def trains_student(self, measure: Measure) -> bool:
        return measure.needs_student and not self.run.method.one_phase

    @property
    def is_baseline(self) -> bool:
        """Its policy never had a z of the privileged values."""
        return not (self.run.method.has_teacher and loading.network_factory(self.run).latent_size)


@dataclass(frozen=True)
class Study:
    file: Path
    scale: str
    label: str
    report: str
    varied: list[str]
    cells: list[Cell]


def read_study(
    file: Path,
    scale: str,
    auto: str = "auto",
    only: Selection = Selection(),
    logs: Sequence[Log] = (),
) -> Study:
    """`auto` is the engine that takes the place of that word, for cells that will run elsewhere."""
    study, varied, picks = read_plan(file, scale, only)
    try:
        cells = [_cell(pick, file, resolve_engine(auto), logs) for pick in picks]
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return Study(file, scale, study.label, study.report, varied, cells)


def teacher_key(run: Run) -> str:
    start = run.config.init_from and loading.teacher_weights(open_run(run.config.init_from))
    task = replace(run.config.task, name=TASK.identity(run.config.task.name))
    contents = keyed(run.task.contents()) | {"task": keyed(task)}
    contents["method"] = METHOD.source(run.config.method).hex() or run.config.method
    return digest(keyed(run.config) | contents, arrays.fingerprint(start))


def steps_of_other_gaits(run: Run, student: StudentConfig) -> int:
    return other_gait_steps(run, distillation_share(run, student))


def _cell(pick: Pick, file: Path, engine: str, logs: Sequence[Log]) -> Cell:
    unset = [phase for phase, config in vars(pick.settings).items() if config.engine == "auto"]
    given = override(pick.settings, {phase: {"engine": engine} for phase in unset}, "study")
    paths = ("method", "robot", "world", "init_from")
    names = {key: getattr(given.teacher, key) for key in paths}
    located = {key: _beside(file, name) for key, name in names.items() if name}
    located["task"] = _beside(file, given.teacher.task.name)
    teacher = override(given.teacher, located, "teacher")
    run = plan_run(None, sharing_network(teacher, given.student))
    has_latent = loading.network_factory(run).latent_size > 0
    total = pick.arm.total_steps
    if total:  # The first phase gets the steps that later ones leave.
        later = given.student.steps + steps_of_other_gaits(run, given.student)
        steps = total - (later if has_latent and not run.method.one_phase else 0)
        if steps <= 0:
            raise InputError(f"total_steps must be more than the student's {later:,} steps")
        given = replace(given, teacher=replace(given.teacher, steps=steps))
        run = replace(run, config=replace(run.config, steps=steps))

    start = given.student.init_from and _beside(file, given.student.init_from)
    taught = resolve_student(replace(given.student, init_from=start), run.task)
    settings = Settings(run.config, taught, given.eval)
    student = DEFAULT_STUDENT if run.method.one_phase else digest(keyed(settings.student))
    scoring = pick.arm.score
    recipe = digest(_asked_for(given), keyed(run.task.world))
    worlds = {
        _label(run, name): run.task.load_world(_beside(file, name)) for name in scoring.worlds
    }
    # These refuse a world that this robot cannot run in, or be scored in.
    evaluation_environment(run, run.task.world, "mujoco")
    for world in worlds.values():
        evaluation_environment(run, world, "mujoco").check_length()
    measures = _measures(run, scoring, worlds, logs, has_latent)
    return Cell(pick.labels, settings, scoring, run, teacher_key(run), student, recipe, measures)


def _asked_for(settings: Settings) -> dict[str, Any]:
    """The settings that differ from their defaults, by dotted name, but for seeds and engines."""
    defaults = dict(flat(to_dict(Settings())))
    return {
        name: value
        for name, value in flat(to_dict(settings))
        if value != defaults.get(name) and not name.endswith((".seed", ".engine"))
    }


def _measures(
    run: Run, scoring: Scoring, worlds: dict[str, Any], logs: Sequence[Log], has_latent: bool
) -> tuple[Measure, ...]:
    """Without a latent all policies are the same one, which is scored once, as the teacher."""
    own = list(loading.policies(run))
    if run.method.has_teacher:
        own += ["first-estimate", "awr"]
    policies = [name for name in own if name in scoring.policies]
    if scoring.policies and not policies:
        raise InputError(f"{run.config.method} has no teacher to score; score its student too")
    if policies and not has_latent:
        policies = ["teacher"]
    if "budget" in scoring.extras and not run.config.snapshots:
        raise InputError("the extra budget needs teacher.snapshots")
    trained_in = (Path(run.config.world).stem, run.task.world)
    swept_in = _sweep_world(run, trained_in) if scoring.sweeps else trained_in
    for name, values in scoring.sweeps.items():
        holding(swept_in[1], run.with_factors.factor(name, "score.sweeps"), values)
    if "adaptation" in scoring.extras:
        steady(run.world)  # Refuses a task that is no quadruped's.
    if logs and "student" in policies:
        loading.require_log_reader(run)

    measures = [
        Measure("scores", policy, name, world, digest(keyed(world)))
        for policy in policies
        for name, world in worlds.items()
    ]
    first = next(iter(worlds.items()))
    encoded = has_latent and run.method.has_teacher
    # For each extra: the policies that it measures, and the name of a world with that world.
    extras: dict[str, tuple[Sequence[str], tuple[str, Any]]] = {
        "budget": ([name for name in policies if name in ("teacher", "student")] or own[:1], first),
        "sweeps": (policies, swept_in),
        "adaptation": (["student"] if encoded else [], trained_in),
        "knock-out": (own[:1] if has_latent else [], trained_in),
        "meaning": (["teacher"] if encoded else [], trained_in),
    }
    for extra in dict.fromkeys(scoring.extras):
        measured, (name, world) = extras[extra]
        swept = scoring.sweeps if extra == "sweeps" else {}
        details = digest(extra, keyed(world), scoring.extra_episodes, swept)
        measures += [Measure(extra, policy, name, world, details) for policy in measured]
    if "student" in policies:
        measures += [Measure("logs", "student", log.name, log, _of_log(log)) for log in logs]
    return tuple(measures)


def _sweep_world(run: Run, trained_in: tuple[str, World]) -> tuple[str, World]:
    """The training world, unless it couples factors: then the one that `rma sweep` takes.

    A coupling does not follow a held value, so ice would meet pushes that no robot can withstand.
    """
    task = run.with_factors
    if not any(draw.coupled for draw in task.world.factors.values()):
        return trained_in
    return task.world_name(task.sweep_world), task.fitted(task.load_world(task.sweep_world))


def _label(run: Run, world: str) -> str:
    """A world goes by what the study calls it, unless the task scores another in its place."""
    return world if Path(world).stem != world else run.task.world_name(world)


def _of_log(log: Log) -> str:
    """Of all that was read from it, which its layout decides too."""
    signals = {name: tuple(signal) for name, signal in log.signals.items()}
    return digest(log.name, arrays.fingerprint(signals))


def _beside(file: Path, name: str) -> str:
    """A path in a study is relative to the study's file. A bare name is one of ours."""
    path = file.parent / name
    return str(path.resolve()) if Path(name).stem != name and path.exists() else name
