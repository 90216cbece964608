"""A layout to start from: what the names gave, and a view of the columns that they did not."""

import json
from pathlib import Path

import numpy as np

from envs.errors import InputError
from rma.logs.columns import Assignment, assign
from rma.logs.formats import files_of
from rma.logs.formats.table import Table
from rma.logs.layout import ENTRIES, Layout
from rma.logs.read import tables_of

_HEAD = """\
# A draft. Remove the # from each line that applies, and pass this file as --layout.
# A signal takes its first column (counted from 0), its array's name, or a list of all its columns.
# Signals: {signals}

format_version = 1
# legs = ["FR", "FL", "RR", "RL"]
# quat = "wxyz"
# units = {{ time = "s", joint_pos = "rad" }}
# gains = [25, 0.5]
# rate = 50
# relabel = ["FR", "FL", "RR", "RL"]
# signs = {{ joints = [1, 1, 1] }}
# imu = {{ roll = 0, pitch = 0, yaw = 0, delay = 0 }}
"""


def draft_layout(log: Path) -> str:
    streams = [
        _stream(table, alone)
        for file in files_of(log)
        for table, alone in tables_of(file, log, Layout())
    ]
    return "\n".join([_HEAD.format(signals=", ".join(ENTRIES)), *streams])


def _stream(table: Table, alone: bool) -> str:
    try:
        found = assign(table, Layout(), alone)
        remark = []
    except InputError as error:
        found = Assignment()
        remark = [f"# {_quoted(str(error))}"]

    def place(index: int) -> str:
        names = table.header or []
        unique = names and [n.casefold() for n in names].count(names[index].casefold()) == 1
        return _quoted(names[index]) if unique else str(index)

    used = {found.time, *(index for indices in found.columns.values() for index in indices)}
    lines = ["[[streams]]", *remark, *([] if alone else [f"files = [{_quoted(table.name)}]"])]
    lines += ["# time = 0" if found.time is None else f"time = {place(found.time)}"]
    lines += ["[streams.columns]"]
    lines += [
        f"# Found by name: {signal}, from {place(min(indices))} on"
        for signal, indices in found.columns.items()
    ]
    unused = [index for index in range(len(table.columns)) if index not in used]
    if unused:
        lines += [f"# joint_pos = {unused[0]}"] * ("joint_pos" not in found.columns)
    for index in unused:
        name = f" {_quoted(table.header[index])}" if table.header else ""
        lines.append(f"# Not used: {index}{name}, {_span(table.columns[index])}")
    return "\n".join(lines) + "\n"


def _span(column: np.ndarray) -> str:
    known = column[np.isfinite(column)]
    return f"from {known.min():.4g} to {known.max():.4g}" if len(known) else "no numbers"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
