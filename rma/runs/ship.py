"""Copy a finished run's weights and settings, and nothing that only training needs."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from envs.errors import InputError
from rma.files import is_free, staged
from rma.runs import arrays, loading
from rma.runs.guards import require_writable
from rma.runs.hosts import leader_first
from rma.runs.phase import PhaseFolder
from rma.runs.run import Run, is_run, open_run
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


@leader_first()
def copy_teacher(source: Run, out: Path) -> Run:
    """The run `out`, with only the teacher of `source`. It is made unless it is there already."""
    if source.method.one_phase:
        raise InputError(
            f"{source.config.method} trains its one student with its policy; to build on it, use "
            f"rma teacher --init-from {source.path}"
        )
    require_writable(out)
    teacher_hash = arrays.fingerprint(loading.teacher_weights(source))
    if is_free(out):
        with staged(out) as folder:
            copy_run(source, [source.teacher], folder)
    if not is_run(out):
        raise InputError(f"{out} exists and is not a run; choose a new or empty folder")
    copy = open_run(out)
    has_teacher = copy.teacher.trained_steps > 0
    if not has_teacher or arrays.fingerprint(loading.teacher_weights(copy)) != teacher_hash:
        raise InputError(f"{out} has another teacher than {source.path}; choose another --out")
    return replace(copy, student_name=source.student_name)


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
    if source.reference.trained_steps:
        shutil.copytree(source.reference.path / "weights", folder / "reference" / "weights")
    if source.gap_folder.is_dir():
        shutil.copytree(source.gap_folder, folder / "gap")


def _without_folders(command: str) -> str:
    """Absolute paths mean nothing elsewhere, and tell of the author's machine."""
    words = shlex.split(command)
    return shlex.join(Path(word).name if Path(word).is_absolute() else word for word in words)
