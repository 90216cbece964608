"""Make an exported graph short. A node costs a few microseconds, however little it computes.

Most nodes only slice, stack and scale small vectors. ONNX Script folds constants and applies our
rules, but no optimiser joins such nodes, so `stretches.py` turns them into matrix products.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import onnx
import onnx_ir as ir
from jax import Array
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.pattern import RewriteRule

from rma.export import stretches
from rma.export.nodes import Builder, is_affine, is_small, size
from rma.learn.symmetry import Layer

_ELEMENTWISE = {"Mul", "Div", "Max", "Min", "Sqrt", "Sin", "Cos", "Exp"}


def in_fewer_nodes(call: Callable, args: Any, kwargs: Any, context: Any) -> Array:
    """A Flax interceptor for what the networks spell out, because that trains faster on a CPU."""
    if context.method_name == "sum_over_limbs":
        return args[0].sum(axis=0)
    if type(context.module) is Layer and len(args[0]) == 2:
        return _as_one_product(context.module.variables["params"], args[0])
    return call(*args, **kwargs)


def _as_one_product(params: Any, sides: Array) -> Array:
    """A symmetric `Layer`, computed with one block matrix."""
    with jax.ensure_compile_time_eval():
        same_side = (params["even"]["kernel"] + params["odd"]["kernel"]) / 2
        other_side = (params["even"]["kernel"] - params["odd"]["kernel"]) / 2
        kernel = jnp.block([[same_side, other_side], [other_side, same_side]])
        bias = jnp.tile(params["even"]["bias"], 2)
    sides = jnp.moveaxis(sides, 0, -2)  # (..., 2, features)
    rows = sides.reshape(-1, len(kernel)) @ kernel + bias
    return jnp.moveaxis(rows.reshape(*sides.shape[:-1], -1), -2, 0)


def fold(proto: onnx.ModelProto) -> onnx.ModelProto:
    """The same function, up to rounding, with the same inputs and outputs."""
    model = optimizer.optimize(ir.from_proto(proto))
    for rules in ([_ELU, _SQUARE, _SUM_OF_SQUARES], [_ELU_BEFORE_TRANSPOSE], [_ELU_BEFORE_RESHAPE]):
        rewriter.rewrite(model, rules)
    for shorten in (stretches.join_with_layers, _compute_in_rows, stretches.join_small):
        shorten(_tidied(model))
    return ir.to_proto(_tidied(model))


def _tidied(model: ir.Model) -> ir.Model:
    """In place. The optimiser infers the shapes of new nodes, but may leave its own unsorted."""
    model.graph.sort()
    optimizer.optimize(model)
    model.graph.sort()
    return model


_ELU = RewriteRule(
    lambda op, x: op.Where(op.Greater(x, 0.0), x, op.Sub(op.Exp(op.Min(x, 0.0)), 1.0)),
    lambda op, x: op.Elu(x),
)
# As products, these two can share a node with others.
_SQUARE = RewriteRule(lambda op, x: op.Pow(x, 2.0), lambda op, x: op.Mul(x, x))
_SUM_OF_SQUARES = RewriteRule(
    lambda op, x, axes, keepdims: op.ReduceSumSquare(x, axes, keepdims=keepdims),
    lambda op, x, axes, keepdims: op.ReduceSum(op.Mul(x, x), axes, keepdims=keepdims),
)
# These two bring what moves entries on both sides of an activation together.
_ELU_BEFORE_TRANSPOSE = RewriteRule(
    lambda op, x, perm: op.Elu(op.Transpose(x, perm=perm), _allow_other_attributes=False),
    lambda op, x, perm: op.Transpose(op.Elu(x), perm=perm),
)
_ELU_BEFORE_RESHAPE = RewriteRule(
    lambda op, x, shape: op.Elu(op.Reshape(x, shape), _allow_other_attributes=False),
    lambda op, x, shape: op.Reshape(op.Elu(x), shape),
)


def _compute_in_rows(model: ir.Model) -> None:
    """Let small elementwise nodes work on flat rows, and products of one depth on one row.

    The nodes that this adds are all affine, so they vanish into the stretches around them.
    """
    depths: dict[ir.Value | None, int] = defaultdict(int)
    groups: dict[int | ir.Node, list[ir.Node]] = defaultdict(list)
    for node in model.graph:
        depth = max((depths[value] for value in node.inputs), default=0)
        is_joined = is_small(node) and is_affine(node)
        depths |= dict.fromkeys(node.outputs, depth if is_joined else depth + 1)
        if node.op_type in _ELEMENTWISE and is_small(node) and not is_joined:
            groups[depth if node.op_type == "Mul" else node].append(node)
    for nodes in groups.values():
        _replace_by_one_node(model, nodes)


def _replace_by_one_node(model: ir.Model, nodes: list[ir.Node]) -> None:
    build = Builder(model)
    results = [node.outputs[0] for node in nodes]
    operands = []
    for values in zip(*(node.inputs for node in nodes), strict=True):
        whole = [build.broadcast(*pair) for pair in zip(values, results, strict=True)]
        operands.append(build.side_by_side(whole, rows=1))
    row = build.op(nodes[0].op_type, *operands)
    start = 0
    for result in results:
        end = start + size(result)
        own = build.op("Slice", row, (start,), (end,), (1,)) if len(results) > 1 else row
        build.replace(result, own)
        start = end
