"""A small recurrent filter that gives the trunk's velocity from the legs and the accelerometer.

Like a Kalman filter, it predicts from the accelerometer, and corrects towards what the legs say.
Only the gains are learnt: how far to trust each leg, along each axis, at each step.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from envs import geometry
from envs.legs import Legs
from envs.robot import Robot
from envs.scene import GRAVITY
from envs.tasks.environment import select
from envs.tasks.walk.limbs import AS_A_RIGHT_LEG, leg_values
from rma.learn.networks import Params, elu
from rma.learn.optimiser import Optimiser

_MEMORY = 24
_LEG_WIDTH = 24
_SEQUENCE = 64
_BATCH = 64
_LEARNING_RATE = 6e-3
_HUBER = 0.05  # m/s. Larger errors come from feet that slide, which no filter could have known.


class Inputs(NamedTuple):
    """Each has (steps, batch) before its own axes. Vectors are in the heading frame."""

    legs: Any
    """(legs, 7), as `leg_values` gives them."""
    speed_change: Any
    """(3,). Over one step, by the accelerometer."""
    turn: Any
    """(1,). Of the heading over one step, in radians."""
    fresh: Any
    """(1,). The filter starts anew here."""


class FilterState(NamedTuple):
    velocity: Array
    memory: Array
    seen: Array
    """What the legs' network was given a step ago."""
    speed_change: Array


class FilterStep(nn.Module):
    @nn.compact
    def __call__(self, state: FilterState, now: Inputs) -> tuple[FilterState, Array]:
        count, legs, _ = now.legs.shape
        votes = now.legs[..., :3] * AS_A_RIGHT_LEG
        share_of_newer = nn.sigmoid(self.param("share_of_newer", nn.initializers.zeros, (3,)))
        change = share_of_newer * now.speed_change + (1 - share_of_newer) * state.speed_change
        predicted = geometry.rotate(state.velocity, geometry.yaw_quat(-now.turn[:, 0])) + change

        disagreement = votes - predicted[:, None]
        seen = jnp.concatenate([2 * disagreement * AS_A_RIGHT_LEG, now.legs[..., 3:]], axis=-1)
        x = jnp.concatenate([seen, state.seen], axis=-1).reshape(count * legs, -1)
        x = elu(nn.Dense(_LEG_WIDTH)(elu(nn.Dense(_LEG_WIDTH)(x))))
        by_leg = x.reshape(count, legs, -1).swapaxes(0, 1)
        pooled = jnp.hstack([sum(by_leg) / legs, 5 * jnp.abs(change)])
        memory, _ = nn.GRUCell(_MEMORY)(state.memory, pooled)

        # A softmax over the legs and "none", for each axis.
        hidden = elu(nn.Dense(_LEG_WIDTH)(x) + jnp.repeat(nn.Dense(_LEG_WIDTH)(memory), legs, 0))
        logits = jnp.minimum(nn.Dense(3)(hidden), 20).reshape(count, legs, 3)
        trust = jnp.exp(logits).swapaxes(0, 1)
        velocity = predicted + sum(trust * disagreement.swapaxes(0, 1)) / (1 + sum(trust))
        return FilterState(velocity, memory, seen, now.speed_change), velocity


def inputs(robot: Robot, signals: Mapping[str, Any], dt: float, fresh: Any) -> Inputs:
    """From the sensors and the `torque`, each (steps, batch, size). NaN counts as no change."""
    no_accel = jnp.isnan(signals["accel"])
    signals = {name: jnp.nan_to_num(values) for name, values in signals.items()}
    quat = signals["quat"]
    gravity = geometry.gravity_direction(quat)
    joints = signals["joint_pos"], signals["joint_vel"], signals["torque"]
    physics = Legs.of(robot).physics(*joints, signals["gyro"], gravity)
    felt = geometry.to_heading_frame(geometry.rotate(signals["accel"], quat), quat)
    acceleration = jnp.where(no_accel, 0, felt - np.array([0, 0, GRAVITY], np.float32))
    yaw_rate = -jnp.sum(signals["gyro"] * gravity, axis=-1, keepdims=True)
    return Inputs(leg_values(robot, physics), acceleration * dt, yaw_rate * dt, fresh)


def initial_weights(key: Array) -> Params:
    one = Inputs(jnp.zeros((1, 4, 7)), jnp.zeros((1, 3)), jnp.zeros((1, 1)), jnp.ones((1, 1), bool))
    return dict(FilterStep().init(key, _start(one), one))


def velocities(params: Params, sequence: Inputs) -> Array:
    """(steps, batch, 3)."""

    def step(state: FilterState, now: Inputs) -> Any:
        state = select(now.fresh[:, 0], _start(now), state)
        return FilterStep().apply(params, state, now)

    return jax.lax.scan(step, _start(jax.tree.map(lambda x: x[0], sequence)), sequence)[1]


def fit(key: Array, recorded: Inputs, truth: Array, upright: Array, updates: int) -> Params:
    """Learn from random stretches of recordings, whose axes are (steps, episodes)."""
    optimiser = Optimiser(max_gradient_norm=1.0)
    rate = optax.cosine_decay_schedule(_LEARNING_RATE, updates, alpha=0.01)
    steps, episodes = upright.shape

    def loss(params: Params, key: Array) -> Array:
        step_key, episode_key = jax.random.split(key)
        first = jax.random.randint(step_key, (_BATCH,), 0, max(steps - _SEQUENCE, 0) + 1)
        rows = first + jnp.arange(min(_SEQUENCE, steps))[:, None]
        columns = jax.random.randint(episode_key, (_BATCH,), 0, episodes)
        sequence, wanted, up = jax.tree.map(lambda x: x[rows, columns], (recorded, truth, upright))
        errors = optax.huber_loss(velocities(params, sequence), wanted, delta=_HUBER) / _HUBER
        return jnp.mean(errors * up[..., None])

    def update(carry: Any, count: Array) -> tuple[Any, None]:
        params, state = carry
        gradients = jax.grad(loss)(params, jax.random.fold_in(key, count))
        return optimiser.step(params, state, gradients, rate(count)), None

    params = initial_weights(key)
    (params, _), _ = jax.lax.scan(update, (params, optimiser.init(params)), jnp.arange(updates))
    return params


def _start(now: Inputs) -> FilterState:
    """At the legs' velocity, weighted by their load."""
    load = jnp.maximum(now.legs[..., 5:6], 1e-3) ** 2
    velocity = jnp.sum(load * now.legs[..., :3] * AS_A_RIGHT_LEG, axis=1) / load.sum(axis=1)
    memory = jnp.zeros((len(velocity), _MEMORY))
    return FilterState(velocity, memory, jnp.zeros_like(now.legs), now.speed_change)
