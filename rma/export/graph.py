"""The one controller, as a graph from raw sensors to joint targets."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from envs.errors import import_extra
from rma.deploy.policy import INPUTS, OUTPUTS, Metadata, Policy
from rma.learn.controller import Controller
from rma.learn.networks import Params

CHECKED_STEPS = 1000
_OPSET = 21

Step = Callable[..., tuple[Array, ...]]


def unbatched(controller: Controller, params: Params) -> tuple[Step, int]:
    """From `INPUTS` and a flat state to `OUTPUTS`; and the size of that state."""
    zeros, unflatten = ravel_pytree(controller.start(1))

    def step(*inputs: Array) -> tuple[Array, ...]:
        sensors = {name: value[None] for name, value in zip(INPUTS, inputs, strict=False)}
        control, after = controller.step(params, unflatten(inputs[-1]), sensors, sensors["command"])
        latent, readouts = control.estimates
        flat = jnp.concatenate([part.ravel() for part in after])
        return control.targets[0], flat, latent[0], jnp.hstack([*readouts.values()])[0]

    return step, zeros.size


def to_onnx(step: Step, state_size: int, metadata: Metadata) -> bytes:
    sizes = INPUTS | {"state": state_size}
    like = [jax.ShapeDtypeStruct((size,), jnp.float32) for size in sizes.values()]
    # Traced first, so that the converter meets JAX's primitives and none of our modules.
    traced = jax.make_jaxpr(step)(*like)
    logging.getLogger("onnx_ir").setLevel(logging.ERROR)  # It warns of every untyped constant.
    model = import_extra("jax2onnx", "export").to_onnx(
        lambda *inputs: jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *inputs),
        like,
        model_name="rma",
        opset=_OPSET,
        input_names=[*sizes],
        output_names=OUTPUTS,
    )
    for key, value in asdict(metadata).items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model.SerializeToString()


def largest_difference(step: Step, policy: Policy) -> float:
    """In radians. Each is fed back its own state. Both see joints that lag behind JAX's targets."""
    random, step = np.random.default_rng(0), jax.jit(step)
    angles = ours = np.array(policy.metadata.home)
    state, their_state, differences = policy.start(), policy.start(), []
    for row in range(CHECKED_STEPS):
        if row % 100 == 0:
            command = random.uniform(-1, 1, 3) * policy.metadata.max_command * (row % 500 > 0)
        change, quat = 0.5 * (ours - angles), random.normal([1, 0, 0, 0], [0, 0.03, 0.03, 0.5])
        angles = angles + change + random.normal(0, 0.01, 12)
        angles = angles.clip(policy.metadata.lowest_angle, policy.metadata.highest_angle)
        imu = random.normal(0, 0.3, 3), quat / np.linalg.norm(quat)
        seen = (np.asarray(x, np.float32) for x in (angles, 25 * change, *imu, command, ours))
        inputs = dict(zip(INPUTS, seen, strict=True))
        ours, state, *_ = jax.device_get(step(*inputs.values(), state))
        theirs, their_state, *_ = policy.step(their_state, **inputs).values()
        differences.append(np.abs(ours - theirs).max())
    return float(np.max(differences))
