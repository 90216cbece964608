"""Copy a finished run's weights and settings, and nothing that only training needs."""

import shlex
import shutil
from pathlib import Path

from envs.errors import InputError
from rma.files import staged
from rma.runs import loading
from rma.runs.phase import PhaseFolder
from rma.runs.run import Run, open_run
from rma.runs.user_files import METHOD, TASK

_CURVE_ROWS = 200


def ship_run(run: str | Path, out: str | Path) -> Path:
    """This alone may write under `checkpoints/`. It never replaces what is there."""
    source = open_run(run)
    out = Path(out)
    if out.exists():
        raise InputError(f"{out} exists; remove it first, or choose another folder")
    if source.student_name:
        raise InputError(f"a run is published with its default student; give {source.path} alone")
    loading.student_weights(source)  # Refuses one that is unfinished, or another teacher's.
    with staged(out) as folder:
        student = source.student()
        earlier = [student.distilled] if student.distilled.trained_steps else []
        copy_run(source, [source.teacher, student.folder, *earlier], folder)
    return out


def copy_run(source: Run, phases: list[PhaseFolder], folder: Path) -> None:
    for phase in phases:
        copy = PhaseFolder(folder / phase.path.relative_to(source.path))
        shutil.copytree(phase.weights_path, copy.path / "weights" / phase.weights_path.name)
        for file in phase.path.glob("*.toml"):
            shutil.copy(file, copy.path)
        for start in phase.provenance():
            copy.add_provenance(start | {"command": _without_folders(start["command"])})
        curves = [row for row in phase.curves() if row["steps"] <= phase.trained_steps]
        copy.write_curves(curves[:: -(len(curves) // _CURVE_ROWS + 1)][::-1])
    for name in ("run.toml", "config.toml", *source.task.files()):
        shutil.copy(source.path / name, folder)
    for name in (METHOD.copy_name, TASK.copy_name):
        if (source.path / name).exists():
            shutil.copy(source.path / name, folder)
    if source.gap_folder.is_dir():
        shutil.copytree(source.gap_folder, folder / "gap")


def _without_folders(command: str) -> str:
    """Absolute paths mean nothing elsewhere, and tell of the author's machine."""
    words = shlex.split(command)
    return shlex.join(Path(word).name if Path(word).is_absolute() else word for word in words)
