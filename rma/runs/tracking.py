"""Training curves in Weights & Biases, which is used only if RMA_WANDB asks for it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from envs.errors import InputError, import_extra, unknown
from envs.settings import read_toml
from rma.runs.hosts import leads
from rma.runs.phase import Row

_MODES = ("offline", "online")


@contextlib.contextmanager
def wandb_log(label: str, folder: Path, config_file: Path) -> Iterator[Callable[[Row], None]]:
    """Yields `log(row)`, for the rows of a phase's curves.

    Each start is a W&B run of its own, and those of one phase share a group. A resumed phase may
    repeat some steps, which a single W&B run would refuse.
    """
    mode = os.environ.get("RMA_WANDB")
    if mode and mode not in _MODES:
        raise unknown("RMA_WANDB", mode, _MODES)
    if not (mode and leads()):
        yield lambda row: None
        return
    run = _start(mode, label, folder, config_file)
    exit_code = 1
    try:  # As a context, the run would print a traceback for Ctrl-C.
        yield lambda row: run.log(row, step=int(row["steps"]))
        exit_code = 0
    finally:
        run.finish(exit_code)


def _start(mode: str, label: str, folder: Path, config_file: Path) -> Any:
    settings: dict[str, Any] = {"console": "off", "silent": mode == "offline"}
    if mode == "offline":
        # Its error reports and its monitor of the machine can reach out whatever the mode.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        settings |= {"mode": "offline", "x_disable_stats": True, "x_disable_machine_info": True}
    wandb = import_extra("wandb", "wandb")
    name = _name(folder)
    try:
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", "rma"),
            name=name,
            group=os.environ.get("WANDB_RUN_GROUP", name),
            job_type=label,
            dir=folder,
            config=read_toml(config_file),
            reinit="create_new",  # The caller's own W&B run stays open.
            settings=wandb.Settings(**settings),
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases did not start: {error}") from error


def _name(folder: Path) -> str:
    """Such as `mine/teacher` or `mine/students/default`."""
    folder = folder.resolve()
    run = next((path for path in folder.parents if (path / "run.toml").is_file()), folder.parent)
    return folder.relative_to(run.parent).as_posix()
