"""An exported policy, run by onnxruntime. docs/reference.md describes the file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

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


class Policy:
    def __init__(self, file: str | Path) -> None:
        runtime = import_extra("onnxruntime", "deploy")
        options, data = runtime.SessionOptions(), Path(file).read_bytes()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # No pool to wake.
        options.log_severity_level = 3  # Errors only.
        try:
            self._session = runtime.InferenceSession(data, options, ["CPUExecutionProvider"])
            stored = self._session.get_modelmeta().custom_metadata_map
            values = {k: json.loads(v) for k, v in stored.items() if k in Metadata.__annotations__}
        except Exception as error:  # onnxruntime's own kinds share no base.
            raise InputError(f"{file} is no ONNX file, or is damaged") from error
        if "format_version" not in values:
            raise InputError(f"{file} was not written by rma export")
        require_version(values["format_version"], FORMAT_VERSION, file)
        self.metadata = parse(Metadata, values, file)
        if self.metadata.joint_names != JOINTS:
            raise InputError(f"{file} has other joints than {', '.join(JOINTS)}")
        self._size = next(x.shape[0] for x in self._session.get_inputs() if x.name == "state")

    def start(self) -> np.ndarray:
        return np.zeros(self._size, np.float32)

    def step(self, state: np.ndarray, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        given = {name: np.asarray(inputs[name], np.float32) for name in INPUTS} | {"state": state}
        return dict(zip(OUTPUTS, self._session.run(OUTPUTS, given), strict=True))
