"""Replace each stretch of affine nodes by one matrix product, which is found by running it."""

from collections.abc import Callable, Container

import numpy as np
import onnx_ir as ir
import onnxruntime

from rma.export.nodes import LARGEST, Builder, is_affine, is_small, shape, size, variable_inputs

_PROBE = 2.0**20  # So large that rounding the offset does not show in the matrix.
_ENDS_A_LAYER = {"Gemm", "MatMul", "Einsum", "ReduceSum", "Split"}
"""Past these, a layer would take in other layers, or the whole of the controller's state."""
_SHIFTS_ROWS = {"Slice", "Pad"}
"""A layer of several rows stops at these too, as its rows would no longer be its sources'."""


def join_small(model: ir.Model) -> None:
    """Wherever a stretch of small tensors has more nodes than its product would."""
    affine = dict.fromkeys(node for node in model.graph if is_affine(node) and is_small(node))
    results = [
        value
        for node in affine
        for value in node.outputs
        if value.is_graph_output() or any(user not in affine for user in value.consumers())
    ]
    # Last first, so that each stretch is still whole when its turn comes.
    for result in reversed(results):
        sources, nodes = _stretch_behind(result, affine)
        if len(nodes) > len(sources) + 1:  # Which is about what replaces them.
            _replace_by_product(model, sources, result, rows=1)


def join_with_layers(model: ir.Model) -> None:
    """A layer's weights take in its bias, and whatever moves its inputs about within each row."""
    affine = [node for node in model.graph if is_affine(node)]
    for layer in reversed([node for node in affine if node.op_type == "Gemm"]):
        result = layer.outputs[0]
        rows = shape(result)[0]
        barred = _ENDS_A_LAYER | _SHIFTS_ROWS if rows > 1 else _ENDS_A_LAYER
        joined = {layer, *(node for node in affine if node.op_type not in barred)}
        match result.consumers():
            case [bias] if bias.op_type == "Add" and variable_inputs(bias) == [result]:
                result = bias.outputs[0]
        sources, nodes = _stretch_behind(result, joined)
        if len(nodes) > len(sources) and all(size(source) % rows == 0 for source in sources):
            _replace_by_product(model, sources, result, rows)


def _stretch_behind(
    result: ir.Value, affine: Container[ir.Node]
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
            pending += variable_inputs(node)
    return list(sources), nodes


def _replace_by_product(
    model: ir.Model, sources: list[ir.Value], result: ir.Value, rows: int
) -> None:
    """Only if each row of the result is the same function of that row of the sources."""
    run = _as_function(model, sources, result, rows)
    width = sum(size(source) for source in sources) // rows
    offset = run(np.zeros((rows, width)))[0]
    if not np.isfinite(offset).all():  # As with an attention mask of -inf.
        return
    probes = (np.tile(_PROBE * np.eye(1, width, column), (rows, 1)) for column in range(width))
    matrix = np.array([run(probe)[0] - offset for probe in probes]) / _PROBE
    sample = np.random.default_rng(0).normal(size=(rows, width))
    if not np.allclose(run(sample), sample @ matrix + offset, rtol=1e-4, atol=1e-4):
        return

    blocks = np.split(matrix, np.cumsum([size(source) // rows for source in sources])[:-1])
    needed = {source: block for source, block in zip(sources, blocks, strict=True) if block.any()}
    if needed:
        _insert_product(model, needed, offset, result, rows)


def _insert_product(
    model: ir.Model,
    blocks: dict[ir.Value, np.ndarray],
    offset: np.ndarray,
    result: ir.Value,
    rows: int,
) -> None:
    """`blocks` has each source's part of the matrix."""
    build = Builder(model)
    inputs = build.side_by_side([*blocks], rows)
    matrix = np.vstack([*blocks.values()])
    used = np.flatnonzero(matrix.any(axis=1))
    if len(matrix) > max(LARGEST, 2 * len(used)):  # As with the newest frames of a history.
        inputs = build.op("Gather", inputs, used, axis=1)
        matrix = matrix[used]
    build.replace(result, build.op("Gemm", inputs, matrix, offset))


def _as_function(
    model: ir.Model, sources: list[ir.Value], result: ir.Value, rows: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The stretch, from the sources side by side to the result. Both have this many rows."""
    stretch = ir.Model(ir.convenience.extract(model.graph, sources, [result]), ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(ir.to_proto(stretch).SerializeToString(), options)
    ends = np.cumsum([size(source) // rows for source in sources])

    def run(inputs: np.ndarray) -> np.ndarray:
        parts = zip(sources, np.split(inputs.astype(np.float32), ends[:-1], axis=1), strict=True)
        feed = {source.name: part.reshape(shape(source)) for source, part in parts}
        return session.run(None, feed)[0].reshape(rows, -1)

    return run
