"""Take a finished run's latent apart."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envs.errors import InputError
from envs.settings import override
from envs.tasks.quantities import pack
from rma.config import KNOCK_OUT_EPISODES, EvalConfig
from rma.evaluate import ablation_findings, latent, latent_plots, score_tables
from rma.evaluate.episodes import player
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.projected_latent import ProjectedLatent
from rma.evaluate.score import action_error, score
from rma.files import write_records
from rma.report import findings
from rma.report.findings import Findings
from rma.report.seeds import Row
from rma.runs import loading
from rma.runs.run import Run, open_run
from rma.terminal import progress


@dataclass(frozen=True)
class Ablation:
    run: str
    policy: str
    world: str
    knock_out: list[Row]
    meaning: list[Row]
    """Empty for a run that has no teacher."""
    summary: str
    report: str

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.report}"


@loading.full_precision()
def ablate_latent(
    run: str | Path,
    policy: str | None = None,
    world: str | Path | None = None,
    config: EvalConfig = EvalConfig(episodes=KNOCK_OUT_EPISODES),
) -> Ablation:
    """Hold each dimension of z at its mean, add its components back, and find what each carries.

    By default it is the teacher's z, if there is one, in the world that it was trained in.
    """
    config = override(config, {}, "ablate")
    opened = open_run(run)
    policy = policy or loading.policies(opened)[0]
    if policy == "no-adapt":
        raise InputError("no-adapt already holds all of z; ablate the teacher or the student")
    if not loading.network_factory(opened).latent_size:
        raise InputError(f"{opened.path} has no latent to ablate: its latent_dim is 0")
    scored_in = opened.task.load_world(world) if world else opened.task.world
    truth, latents = sample_latents(opened, policy, config)
    held = knock_out(opened, policy, scored_in, config, latents)
    carried = meaning(opened, truth, config.seed) if opened.method.has_teacher else []

    name = opened.task.world_name(world or opened.config.world)
    found = ablation_findings.knock_out(held) + ablation_findings.meaning(carried)
    factors = (*opened.record.privileged, *opened.record.told)
    found += Findings(tuple(latent_plots.coloured(latents, truth, factors)))
    found += student_beside_teacher(opened, scored_in, config)
    folder = opened.output_folder / "ablation" / f"{policy}-in-{name}"
    write_records(folder / "knock-out.csv", held)
    write_records(folder / "meaning.csv", carried)
    page = findings.write(folder, f"The latent of {opened.name}'s {policy}, in {name}", found)
    return Ablation(opened.name, policy, name, held, carried, str(found), str(page))


def sample_latents(run: Run, policy: str, config: EvalConfig) -> tuple[latent.Truth, np.ndarray]:
    environment = loading.training_environment(run, config.engine)
    return latent.sample_latents(environment, *loading.load_policy(run, policy), config.seed)


def knock_out(
    run: Run, policy: str, world: Any, config: EvalConfig, latents: np.ndarray
) -> list[Row]:
    """All on the same episodes. The last row lets every component through, so it is intact."""
    controller, params = loading.load_policy(run, policy)
    if policy == "student" and run.method.trains_policy:  # Its z is not the teacher's.
        params = params | {"latent_mean": latents.mean(axis=0)}
    play = player(
        evaluation_environment(run, world, config.engine),
        replace(controller, source=ProjectedLatent(controller.source)),
        run.task.world,
        config.episodes,
        reference=controller.source,
    )
    rows: list[Row] = []
    projections = latent.projections(latents)
    with progress("knock-out", 0, len(projections)) as advance:
        for (change, number), matrix in projections.items():
            episodes = play(params | {"projection": matrix}, config.seed)
            scores = score_tables.record(score(episodes, run.config.task.control_dt))
            moved = {"action_error": action_error(episodes)}
            rows.append({"change": change, "number": number} | scores | moved)
            advance(len(rows), "")
    return rows


def meaning(run: Run, truth: latent.Truth, seed: int) -> list[Row]:
    """A row for each factor, as the encoder sees it, and a last for the principal components."""
    teacher = loading.network_factory(run).teacher
    _, params = loading.load_policy(run, "teacher")
    order = (*teacher.privileged, *teacher.told)
    encode = jax.jit(teacher.forward)
    found = latent.meaning(
        lambda x: np.asarray(encode(params, np.hstack([x[q.name] for q in order])), float),
        {quantity.name: np.asarray(pack([quantity], jax.device_put(truth))) for quantity in order},
        seed,
    )
    rows: list[Row] = [
        {"factor": name, "decoded": found.decoded[name]} | _by_dimension(shares)
        for name, shares in found.shares.items()
    ]
    return [
        *rows,
        {"factor": ablation_findings.COMPONENTS, "used": found.used}
        | _by_dimension(found.variances),
    ]


def student_beside_teacher(run: Run, world: Any, config: EvalConfig) -> Findings:
    """Empty if the run has no student whose z is meant to be its teacher's."""
    if not (run.has_student and run.method.has_teacher) or run.method.trains_policy:
        return Findings()
    try:
        student, params = loading.load_policy(run, "student")
    except InputError as error:  # The teacher's own analyses still stand.
        return Findings((f"The student's z is not shown: {error}",))
    environment = evaluation_environment(run, world, config.engine)
    teacher = loading.network_factory(run).teacher
    estimated, true = latent.trace(environment, student, teacher, params, config.seed)
    return Findings((latent_plots.over_time(estimated, true, run.config.task.control_dt),))


def _by_dimension(values: list[float]) -> Row:
    return {f"z{index}": round(value, 4) for index, value in enumerate(values)}
