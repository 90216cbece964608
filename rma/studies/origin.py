"""What a row was measured with, and whether today's defaults and physics would still give it."""

import functools
import json
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.settings import to_dict
from envs.world import World
from rma.evaluate.evaluation import evaluation_environment
from rma.runs.loading import full_precision
from rma.runs.run import Run
from rma.runs.user_files import TASK
from rma.studies.grid import Cell, Measure
from rma.studies.keys import digest, keyed
from rma.studies.plan import flat

Origin = dict[str, dict[str, Any]]
"""`settings` holds every setting by its dotted name, and `probe` what `probe` gave."""

PHYSICS_CHANGED = "the physics or the task has changed"

_ROBOTS = 16
_STEPS = 25
_TOLERANCE = 1e-3  # Above the rounding that differs between CPUs, as it grows over those steps.
_TOLERANCE_ON_THE_FRACTAL = 2e-2  # Its ridges amplify rounding: one CPU alone gave 1.5e-3.
# Paths and engines differ between machines, and a row's recipe and seed say the rest.
_NOT_COMPARED = (".seed", ".engine", ".robot", ".world", ".method", ".task.name", ".init_from")


def origin_of(cell: Cell, measure: Measure) -> Origin:
    return {"settings": _settings(cell, measure), "probe": probe(cell.run)}


def why_stale(stored: Origin, cell: Cell, measure: Measure) -> str:
    """Empty if the row still holds. A setting that has been added since does not count."""
    today = _settings(cell, measure)
    for name, value in stored["settings"].items():
        if today.get(name, value) != value:
            return f"the default of {name} has changed"
    then, now = stored["probe"], probe(cell.run)
    if then.keys() != now.keys():
        return PHYSICS_CHANGED
    world = cell.run.task.world
    on_the_fractal = isinstance(world, World) and world.ground.kind == "fractal"
    tolerance = _TOLERANCE_ON_THE_FRACTAL if on_the_fractal else _TOLERANCE
    agree = all(np.isclose(then[name], now[name], rtol=tolerance) for name in now)
    return "" if agree else PHYSICS_CHANGED


def probe(run: Run) -> dict[str, float]:
    """The mean size of the reward and of each input, as robots act at random in the run's world.

    It follows what the simulation does, so an edit that changes nothing there leaves it alone.
    """
    task = replace(run.config.task, name=TASK.identity(run.config.task.name))
    # Rows from a GPU are checked on machines without one, which round otherwise.
    with jax.default_device(jax.devices("cpu")[0]):
        return _probe(_Simulation(digest(keyed(run.task.contents()), keyed(task)), run))


@dataclass(frozen=True)
class _Simulation:
    """Runs that differ only in how they learn are equal, and share one probe."""

    key: str
    run: Run = field(compare=False)


@functools.cache
@full_precision()
def _probe(simulation: _Simulation) -> dict[str, float]:
    task = simulation.run.task
    spec = task.spec
    environment = evaluation_environment(simulation.run, task.world, "mujoco")

    def step(state: Any, moment: tuple[Array, Array]) -> tuple[Any, dict[str, Array]]:
        key, phase = moment
        action_key, step_key = jax.random.split(key)
        action = 0.3 * jax.random.normal(action_key, (_ROBOTS, spec.action_size))
        targets = spec.sent(action, state.observation.sensors)
        moved, outcome = environment.step(step_key, state, targets, 1.0)
        state = environment.hold(outcome.terminated | outcome.diverged, state, moved)
        sensors, command, _ = state.observation
        frame = spec.frame(sensors)
        seen = {
            group.name: frame[:, np.array(spec.channels(group.name))]
            for group in spec.history_groups
        }
        seen["policy input"] = spec.policy_input(sensors, command, action, jnp.full(_ROBOTS, phase))
        return state, seen | {"reward": outcome.reward}

    @jax.jit
    def run(keys: Array) -> dict[str, Array]:
        start = environment.reset(keys[0], _ROBOTS, 1.0)
        phases = spec.phase_step * jnp.arange(_STEPS) % 1
        return jax.lax.scan(step, start, (keys[1:], phases))[1]

    seen = run(jax.random.split(jax.random.PRNGKey(0), _STEPS + 1))
    return {name: float(f"{np.abs(values).mean():.5g}") for name, values in seen.items()}


def _settings(cell: Cell, measure: Measure) -> dict[str, Any]:
    """Those that this measure depends on, as they come back from a JSON file."""
    unused = [] if cell.trains_student(measure) else ["student."]
    if not cell.run.method.one_phase:
        unused.append("teacher.joint.")
    return {
        name: value
        for name, value in flat(json.loads(json.dumps(to_dict(cell.settings))))
        if not name.startswith(tuple(unused)) and not name.endswith(_NOT_COMPARED)
    }
