"""The one controller, as a graph from a task's raw signals to its targets."""

import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from envs.errors import import_extra
from envs.tasks.task import Task
from rma.deploy.policy import open_session
from rma.learn.controller import Controller
from rma.learn.networks import Params

CHECKED_STEPS = 1000
_OPSET = 21
_CHECK_NOISE = 0.2


class Graph(NamedTuple):
    step: Callable[..., tuple[Array, ...]]
    """From the inputs to the outputs, each in its order and without a batch axis."""
    inputs: dict[str, tuple[int, ...]]
    """Shapes by name: the task's signals, and last the controller's flat state."""
    outputs: tuple[str, ...]


def build(task: Task, controller: Controller, params: Params) -> Graph:
    zeros, unflatten = ravel_pytree(controller.start(1))

    def step(*inputs: Array) -> tuple[Array, ...]:
        *values, flat_state = inputs
        state = unflatten(flat_state)
        signals = {
            n: value.reshape(1, -1) for n, value in zip(task.signal_sizes, values, strict=True)
        }
        seen = task.observe(signals, task.spec.targets(state.previous_action))
        control, state = controller.step(params, state, seen.sensors, seen.command)
        latent, readouts, _ = control.estimates
        flat_state = jnp.concatenate([part.ravel() for part in jax.tree.leaves(state)])
        return control.targets[0], flat_state, latent[0], jnp.hstack([*readouts.values()])[0]

    # brax calls what is sensed "state", which is the graph's name for the controller's own.
    inputs = {"obs" if name == "state" else name: s for name, s in _shapes(task).items()}
    outputs = (task.action_name, "next_state", "latent", "estimates")
    return Graph(step, inputs | {"state": zeros.shape}, outputs)


def _shapes(task: Task) -> dict[str, tuple[int, ...]]:
    return {name: task.image_shapes.get(name, (size,)) for name, size in task.signal_sizes.items()}


def to_onnx(graph: Graph, metadata: Mapping[str, Any]) -> bytes:
    like = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in graph.inputs.values()]
    fold = import_extra("rma.export.fold", "export")
    # Traced first, so that the converter meets JAX's primitives and none of our modules. The lambda
    # keeps this trace out of JAX's cache for `graph.step`, which the file is checked against.
    with nn.intercept_methods(fold.in_fewer_nodes):
        traced = jax.make_jaxpr(lambda *inputs: graph.step(*inputs))(*like)
    logging.getLogger("onnx_ir").setLevel(logging.ERROR)  # It warns of every untyped constant.
    model = import_extra("jax2onnx", "export").to_onnx(
        lambda *inputs: jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *inputs),
        like,
        model_name="rma",
        opset=_OPSET,
        input_names=[*graph.inputs],
        output_names=graph.outputs,
    )
    model = fold.fold(model)
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model.SerializeToString()


def example_signals(task: Task) -> list[np.ndarray]:
    """(CHECKED_STEPS, ...) for each signal: the starts of episodes, with noise on the sensors."""
    reset = jax.jit(task.environment("mujoco").reset, static_argnums=1)
    seen = jax.device_get(reset(jax.random.PRNGKey(0), CHECKED_STEPS, 1.0).observation)
    random = np.random.default_rng(0)
    signals = {name: random.normal(value, _CHECK_NOISE) for name, value in seen.sensors.items()}
    signals["command"] = seen.command
    shapes = _shapes(task).items()
    return [np.asarray(signals[name], np.float32).reshape(-1, *shape) for name, shape in shapes]


def largest_difference(graph: Graph, file: Path, signals: list[np.ndarray]) -> float:
    """Between JAX's targets and the file's, over the same signals. Each keeps its own state."""
    step = jax.jit(graph.step)
    session = open_session(file)
    our_state = their_state = np.zeros(graph.inputs["state"], np.float32)
    differences = []
    for row in zip(*signals, strict=True):
        ours, our_state, *_ = step(*row, our_state)
        feed = dict(zip(graph.inputs, [*row, their_state], strict=True))
        theirs, their_state, *_ = session.run(graph.outputs, feed)
        differences.append(np.abs(np.asarray(ours) - theirs).max())
    return float(np.max(differences))
