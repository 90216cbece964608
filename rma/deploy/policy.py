"""An exported policy, run by onnxruntime. docs/reference.md describes the file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Len
from pydantic import FiniteFloat

from envs.errors import InputError, import_extra
from envs.joints import JOINTS
from envs.settings import NonNegative, Positive, parse, require_version

FORMAT_VERSION = 1
INPUTS = {
    "joint_pos": 12,
    "joint_vel": 12,
    "gyro": 3,
    "quat": 4,
    "command": 3,
    "applied_target": 12,
}
OUTPUTS = ("joint_target", "next_state", "latent", "estimates")

Joints = Annotated[tuple[FiniteFloat, ...], Len(12, 12)]


@dataclass(frozen=True)
class Metadata:
    joint_names: tuple[str, ...]
    home: Joints
    kp: Positive
    kd: NonNegative
    control_dt: Positive
    estimate_names: tuple[str, ...]
    max_command: tuple[NonNegative, NonNegative, NonNegative]
    """What it was trained on."""
    lowest_angle: Joints
    highest_angle: Joints
    policy: str
    """The hash that its logs carry."""
    robot: str
    """As MJCF."""
    format_version: int = FORMAT_VERSION


def open_session(file: str | Path) -> Any:
    runtime = import_extra("onnxruntime", "deploy")
    data = Path(file).read_bytes()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # No pool to wake.
    options.log_severity_level = 3  # Errors only.
    try:
        return runtime.InferenceSession(data, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's own kinds share no base.
        raise InputError(f"{file} is no ONNX file, or is damaged") from error


class Policy:
    """A walk's. The files of other tasks have other inputs, which no runner of ours can give."""

    def __init__(self, file: str | Path) -> None:
        self._session = open_session(file)
        stored = self._session.get_modelmeta().custom_metadata_map
        try:
            values = {k: json.loads(v) for k, v in stored.items() if k in Metadata.__annotations__}
        except ValueError as error:
            raise InputError(f"{file} is damaged: its metadata is not JSON") from error
        if "format_version" not in values:
            raise InputError(f"{file} was not written by rma export")
        require_version(values["format_version"], FORMAT_VERSION, file)
        sizes = {each.name: each.shape[0] for each in self._session.get_inputs()}
        if "depth" in sizes:
            raise InputError(f"{file} needs a depth camera, and this runner has none")
        if sizes.keys() != {*INPUTS, "state"}:
            task = stored.get("task", "another")
            raise InputError(
                f"this is only for a quadruped's walk, and {file} is of the task {task}"
            )
        self.metadata = parse(Metadata, values, file)
        if self.metadata.joint_names != JOINTS:
            raise InputError(f"{file} has other joints than {', '.join(JOINTS)}")

        # onnxruntime reads and writes these arrays in place, which saves a fifth of a step's time.
        self._binding = self._session.io_binding()
        self._inputs = _bind(self._session.get_inputs(), self._binding.bind_input)
        self._outputs = _bind(self._session.get_outputs(), self._binding.bind_output)

    def start(self) -> np.ndarray:
        return np.zeros_like(self._inputs["state"])

    def step(self, state: np.ndarray, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        self._inputs["state"][:] = state
        for name in INPUTS:
            self._inputs[name][:] = inputs[name]
        self._session.run_with_iobinding(self._binding)
        return {name: self._outputs[name].copy() for name in OUTPUTS}


def _bind(tensors: list[Any], bind: Callable[..., None]) -> dict[str, np.ndarray]:
    arrays = {tensor.name: np.zeros(tensor.shape, np.float32) for tensor in tensors}
    for name, array in arrays.items():
        bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    return arrays
