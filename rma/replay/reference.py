"""The best velocity that a log without motion capture can give, and the training of its filter."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.robot import Robot
from envs.settings import override
from rma.config import ReferenceConfig
from rma.learn.networks import Params
from rma.learn.other_behaviour import record
from rma.logs.checks.reference import OWN_ODOMETRY
from rma.logs.log import Log, Signal
from rma.replay import odometry, velocity_filter
from rma.replay.resampling import Resampled, pd_torque
from rma.runs import loading
from rma.runs.guards import require_writable
from rma.runs.phase import PhaseFolder
from rma.runs.run import SHIPPED, Run, is_run, open_quadruped_run, read_config
from rma.terminal import say

FILTER = "the learned filter"
_SIGNALS = ("joint_pos", "joint_vel", "torque", "gyro", "quat", "accel")
_BLOCK = 1024
_WARM_UP = 128
_EPISODES_AT_ONCE = 256


@dataclass(frozen=True)
class Reference:
    robot: Robot
    weights: Params | None
    """Of the filter. Without them there is only leg odometry."""

    @staticmethod
    def of(run: Run) -> "Reference":
        """With the run's own filter, or else with the shipped one for its robot and its rate."""
        folder = run.reference
        shipped = SHIPPED / run.config.robot
        is_shipped_robot = shipped.parent == SHIPPED and is_run(shipped)
        fits = (
            is_shipped_robot and read_config(shipped).task.control_dt == run.config.task.control_dt
        )
        if fits and not folder.trained_steps:
            folder = PhaseFolder(shipped / folder.path.name)
        if not folder.trained_steps:
            return Reference(run.robot, None)
        like = jax.eval_shape(velocity_filter.initial_weights, jax.random.PRNGKey(0))
        return Reference(run.robot, folder.load_weights(like))

    def can_filter(self, log: Resampled) -> bool:
        return self.weights is not None and "accel" in log.signals

    def velocity(self, log: Resampled) -> tuple[np.ndarray, str]:
        """(rows, 3) in the heading frame, with NaN in the log's gaps, and where it is from."""
        if not self.can_filter(log):
            name, velocity = [*odometry.odometry(self.robot, log).items()][-1]
            return velocity, name

        # Blocks of one size compile once. Each begins with rows that only warm the filter up.
        count = len(log.time)
        blocks = []
        for start in range(0, count, _BLOCK):
            first = max(start - _WARM_UP, 0)
            rows = np.minimum(np.arange(first, first + _WARM_UP + _BLOCK), count - 1)
            signals = {name: log.signals[name][rows, None] for name in _SIGNALS}
            fresh = (log.unbroken[rows] <= 1)[:, None, None]
            block = self._filtered(self.weights, signals, log.dt, fresh)
            blocks.append(np.asarray(block)[start - first :, 0][:_BLOCK])
        return np.where(log.unbroken[:, None] > 0, np.vstack(blocks)[:count], np.nan), FILTER

    def standing_in(self, log: Resampled) -> Resampled:
        """With the filter's velocity as the log's own, unless that was measured from outside."""
        if has_true_velocity(log.log) or not self.can_filter(log):
            return log
        velocity, source = self.velocity(log)
        known = np.isfinite(velocity[:, 0])
        derived = log.log.derive("velocity", Signal(log.time[known], velocity[known]), source)
        return log._replace(log=derived, signals=log.signals | {"velocity": velocity})

    @cached_property
    def _filtered(self) -> Any:
        def filtered(weights: Params, signals: Any, dt: float, fresh: Any) -> jax.Array:
            inputs = velocity_filter.inputs(self.robot, signals, dt, fresh)
            return velocity_filter.velocities(weights, inputs)

        return jax.jit(filtered)


@dataclass(frozen=True)
class TrainedReference:
    folder: str
    rmse: float
    """Of the forward velocity, in m/s, in simulated episodes that it did not learn from."""

    def __str__(self) -> str:
        return f"{self.folder}: forward velocity RMSE {self.rmse:.3f} m/s on simulated gaits"


def has_true_velocity(log: Log) -> bool:
    """From motion capture or a simulator. A robot's own odometry is an estimate too."""
    return log.has("velocity") and log.derived.get("velocity") not in (OWN_ODOMETRY, FILTER)


@loading.full_precision()
def train_reference(
    run: str | Path, config: ReferenceConfig = ReferenceConfig()
) -> TrainedReference:
    """Train the velocity filter for this run's robot, on other gaits of its policy."""
    config = override(config, {}, "reference")
    opened = open_quadruped_run(run)
    loading.require_log_reader(opened)
    require_writable(opened.path)
    if opened.reference.trained_steps:
        raise InputError(f"{opened.reference.path} exists; remove it to train another filter")
    controller, params = loading.load_policy(opened, loading.policies(opened)[0])
    behaviour = opened.task.other_behaviour(resolve_engine(config.engine), opened.watched)
    assert behaviour is not None
    record_key, fit_key = jax.random.split(jax.random.PRNGKey(config.seed))
    say(f"reference: recording {config.steps:,} steps of other gaits")
    count = min(_EPISODES_AT_ONCE, config.steps // behaviour.episode_steps)
    recordings = record(behaviour, controller, params, record_key, config.steps, count)
    sensors, truth, upright = jax.tree.map(lambda x: x.swapaxes(0, 1), recordings)
    if upright[-1].mean() < 0.2:
        raise InputError(
            f"only {upright[-1].mean():.0%} of {opened.name}'s walks in other gaits stayed up; "
            "train its teacher for longer first"
        )

    robot = opened.robot
    signals = {**sensors, "torque": pd_torque(sensors, robot.kp, robot.kd)}
    to_inputs = partial(velocity_filter.inputs, robot, dt=opened.config.task.control_dt)
    inputs = jax.jit(to_inputs)(signals, fresh=np.zeros((*upright.shape, 1), bool))
    data = inputs, truth["velocity"], upright
    held_out = np.arange(upright.shape[1]) % 10 == 0
    say(f"reference: {config.updates:,} updates")
    fit = jax.jit(partial(velocity_filter.fit, updates=config.updates))
    weights = fit(fit_key, *jax.tree.map(lambda x: x[:, ~held_out], data))

    inputs, velocity, upright = jax.tree.map(lambda x: x[:, held_out], data)
    errors = np.asarray(jax.jit(velocity_filter.velocities)(weights, inputs)) - velocity
    opened.reference.save_weights(config.steps, weights)
    rmse = float(np.sqrt(np.mean(errors[upright][:, 0] ** 2)))
    return TrainedReference(str(opened.reference.path), rmse)
