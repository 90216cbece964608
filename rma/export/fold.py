"""Make an exported graph short. A node costs a few microseconds, however little it computes.

Most nodes only slice, stack and scale small vectors. ONNX Script folds constants and applies our
rules, but no optimiser joins such nodes, so each stretch of them becomes one matrix product here.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from jax import Array
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.pattern import RewriteRule

from rma.learn.symmetry import Layer

_LARGEST = 256  # Entries of a tensor. Beyond this, a dense matrix costs more than it saves.
_PROBE = 2.0**20  # So large that rounding the offset does not show in the matrix.

# Operators that are affine in all their inputs together, in any one, and in their first.
_SUMS = {"Add", "Sub", "Sum", "Mean", "Concat"}
_PRODUCTS = {"Mul", "MatMul", "Einsum"}
_OF_THE_FIRST = {"Div", "Gemm", "Neg", "Gather", "Slice", "Split", "Pad", "Expand"}
_OF_THE_FIRST |= {"Reshape", "Squeeze", "Unsqueeze", "Transpose", "Identity"}


def layer_as_one_product(call: Callable, args: Any, kwargs: Any, context: Any) -> Array:
    """A Flax interceptor that computes a symmetric `Layer` with one block matrix."""
    if type(context.module) is not Layer or len(args[0]) == 1:
        return call(*args, **kwargs)
    params = context.module.variables["params"]
    with jax.ensure_compile_time_eval():
        same_side = (params["even"]["kernel"] + params["odd"]["kernel"]) / 2
        other_side = (params["even"]["kernel"] - params["odd"]["kernel"]) / 2
        kernel = jnp.block([[same_side, other_side], [other_side, same_side]])
        bias = jnp.tile(params["even"]["bias"], 2)
    sides = jnp.moveaxis(args[0], 0, -2)  # (..., 2, features)
    rows = sides.reshape(-1, len(kernel)) @ kernel + bias
    return jnp.moveaxis(rows.reshape(*sides.shape[:-1], -1), -2, 0)


def fold(proto: onnx.ModelProto) -> onnx.ModelProto:
    """The same function, up to rounding, with the same inputs and outputs."""
    model = optimizer.optimize(ir.from_proto(proto))
    rewriter.rewrite(model, [_ELU])
    _join_affine_nodes(model)
    rewriter.rewrite(model, [_ELU_BEFORE_RESHAPE])
    return ir.to_proto(optimizer.optimize(model))


# The networks spell ELU out, because that trains faster on a CPU.
_ELU = RewriteRule(
    lambda op, x: op.Where(op.Greater(x, 0.0), x, op.Sub(op.Exp(op.Min(x, 0.0)), 1.0)),
    lambda op, x: op.Elu(x),
)
# This brings the reshapes on both sides of an activation together, where they cancel.
_ELU_BEFORE_RESHAPE = RewriteRule(
    lambda op, x, shape: op.Elu(op.Reshape(x, shape), _allow_other_attributes=False),
    lambda op, x, shape: op.Reshape(op.Elu(x), shape),
)


def _join_affine_nodes(model: ir.Model) -> None:
    affine = dict.fromkeys(node for node in model.graph if _is_small_and_affine(node))
    results = [
        value
        for node in affine
        for value in node.outputs
        if value.is_graph_output() or any(user not in affine for user in value.consumers())
    ]
    # Last first, so that each stretch is still whole when its turn comes.
    for result in reversed(results):
        sources, nodes = _stretch_behind(result, affine)
        if len(nodes) > len(sources) + 2:  # Which is about what replaces them.
            _replace_by_product(model, sources, result)


def _is_small_and_affine(node: ir.Node) -> bool:
    variables = _variable_inputs(node)
    for value in (*variables, *node.outputs):
        if value.dtype != ir.DataType.FLOAT or value.shape is None or value.shape.is_dynamic():
            return False
        if not 0 < _size(value) <= _LARGEST:
            return False
    if node.op_type in _SUMS:
        return bool(variables)
    if node.op_type in _PRODUCTS:
        return len(variables) == 1
    return node.op_type in _OF_THE_FIRST and variables == [node.inputs[0]]


def _stretch_behind(
    result: ir.Value, affine: dict[ir.Node, None]
) -> tuple[list[ir.Value], set[ir.Node]]:
    """The values that `result` is an affine function of, and the nodes in between."""
    sources: dict[ir.Value, None] = {}
    nodes = set()
    pending = [result]
    while pending:
        value = pending.pop()
        node = value.producer()
        if node is None or node not in affine:
            sources[value] = None
        elif node not in nodes:
            nodes.add(node)
            pending += _variable_inputs(node)
    return list(sources), nodes


def _replace_by_product(model: ir.Model, sources: list[ir.Value], result: ir.Value) -> None:
    matrix, offset = _measure(model, sources, result)
    if not np.isfinite(offset).all():  # As with an attention mask of -inf.
        return
    tape = ir.tape.Tape()

    def constant(array: np.ndarray) -> ir.Value:
        return tape.op("Constant", [], {"value": ir.tensor(array)})

    as_row = constant(np.array([1, -1], np.int64))
    rows = [tape.op("Reshape", [source, as_row]) for source in sources]
    row = tape.op("Concat", rows, {"axis": 1})
    product = tape.op("Gemm", [row, constant(matrix), constant(offset)])
    new = tape.op("Reshape", [product, constant(np.array(_shape(result), np.int64))])
    new.type = result.type
    new.shape = result.shape

    last_node = result.producer()
    assert last_node is not None
    model.graph.insert_after(last_node, tape.nodes)
    new.name, result.name = result.name, new.name
    result.replace_all_uses_with(new, replace_graph_outputs=True)


def _measure(
    model: ir.Model, sources: list[ir.Value], result: ir.Value
) -> tuple[np.ndarray, np.ndarray]:
    """The (inputs, outputs) matrix and the offset of a stretch, by running it on unit vectors."""
    stretch = ir.Model(ir.convenience.extract(model.graph, sources, [result]), ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(ir.to_proto(stretch).SerializeToString(), options)
    ends = np.cumsum([_size(source) for source in sources])

    def run(row: np.ndarray) -> np.ndarray:
        parts = zip(sources, np.split(row, ends[:-1]), strict=True)
        feed = {source.name: part.reshape(_shape(source)) for source, part in parts}
        return session.run(None, feed)[0].ravel()

    offset = run(np.zeros(ends[-1], np.float32))
    answers = np.array([run(probe) for probe in _PROBE * np.eye(ends[-1], dtype=np.float32)])
    return (answers - np.nan_to_num(offset)) / _PROBE, offset


def _variable_inputs(node: ir.Node) -> list[ir.Value]:
    return [v for v in node.inputs if v is not None and ir.convenience.get_const_tensor(v) is None]


def _shape(value: ir.Value) -> tuple[int, ...]:
    assert value.shape is not None
    return value.shape.numpy()


def _size(value: ir.Value) -> int:
    return math.prod(_shape(value))
