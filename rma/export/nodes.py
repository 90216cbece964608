"""What folding asks of a graph's nodes, and how it adds new ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

LARGEST = 256  # Entries of a tensor. Beyond this, a dense matrix costs more than it saves.

# Operators that are affine in all their inputs together, in any one, and in their first.
_SUMS = {"Add", "Sub", "Sum", "Mean", "Concat", "Where"}  # Only floats vary, so no mask does.
_PRODUCTS = {"Mul", "MatMul", "Einsum"}
_OF_THE_FIRST = {"Div", "Gemm", "Neg", "ReduceSum", "Gather", "Slice", "Split", "Pad", "Expand"}
_OF_THE_FIRST |= {"Reshape", "Squeeze", "Unsqueeze", "Transpose", "Identity"}


def is_affine(node: ir.Node) -> bool:
    variables = variable_inputs(node)
    if not _has_float_tensors(node):
        return False
    if node.op_type in _SUMS:
        return bool(variables)
    if node.op_type in _PRODUCTS:
        return len(variables) == 1
    return node.op_type in _OF_THE_FIRST and variables == [node.inputs[0]]


def is_small(node: ir.Node) -> bool:
    values = (*variable_inputs(node), *node.outputs)
    return _has_float_tensors(node) and all(size(value) <= LARGEST for value in values)


def _has_float_tensors(node: ir.Node) -> bool:
    """Each of a known size, and none empty."""
    return all(
        value.dtype == ir.DataType.FLOAT
        and value.shape is not None
        and value.shape.is_static()
        and size(value) > 0
        for value in (*variable_inputs(node), *node.outputs)
    )


def variable_inputs(node: ir.Node) -> list[ir.Value]:
    return [v for v in node.inputs if v is not None and ir.convenience.get_const_tensor(v) is None]


def shape(value: ir.Value) -> tuple[int, ...]:
    assert value.shape is not None
    return value.shape.numpy()


def size(value: ir.Value) -> int:
    return math.prod(shape(value))


class Builder:
    """It appends nodes to a model, whose graph must be sorted afterwards."""

    def __init__(self, model: ir.Model) -> None:
        self._tape = ir.tape.Tape(model.graph)

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        """An input is a value, an array, or a tuple of integers."""
        values = [x if isinstance(x, ir.Value) else self._constant(x) for x in inputs]
        return self._tape.op(op_type, values, attributes)

    def side_by_side(self, values: Sequence[ir.Value], rows: int) -> ir.Value:
        parts = [self.op("Reshape", value, (rows, size(value) // rows)) for value in values]
        return self.op("Concat", *parts, axis=1)

    def broadcast(self, value: ir.Value, like: ir.Value) -> ir.Value:
        whole = self.op("Expand", value, shape(like))
        whole.shape = like.shape
        return whole

    def replace(self, old: ir.Value, entries: ir.Value) -> None:
        """Whatever used `old` gets these entries, in its shape."""
        new = self.op("Reshape", entries, shape(old))
        new.type = old.type
        new.shape = old.shape
        new.name, old.name = old.name, new.name
        old.replace_all_uses_with(new, replace_graph_outputs=True)

    def _constant(self, value: np.ndarray | tuple[int, ...]) -> ir.Value:
        array = np.array(value, np.int64) if isinstance(value, tuple) else value
        return self._tape.op("Constant", [], {"value": ir.tensor(array)})
