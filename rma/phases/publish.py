"""Copy a finished run's weights and settings, and nothing that only training needs."""

import shlex
import shutil
from pathlib import Path

from envs.errors import InputError
from rma.files import staged
from rma.phases import controllers
from rma.runs.phase import PhaseFolder
from rma.runs.run import open_run

_CURVE_ROWS = 200


def publish(run: str | Path, out: str | Path) -> Path:
    """This alone may write under `checkpoints/`. It never replaces what is there."""
    source, out = open_run(run), Path(out)
    if out.exists():
        raise InputError(f"{out} exists; remove it first, or choose another folder")
    if source.student_name:
        raise InputError(f"a run is published with its default student; give {source.path} alone")
    controllers.student_weights(source)  # Refuses one that is unfinished, or another teacher's.
    phases = [source.teacher, source.student().folder]
    with staged(out) as folder:
        for phase in phases:
            copy = PhaseFolder(folder / phase.path.relative_to(source.path))
            shutil.copytree(phase.weights_path, copy.path / "weights" / phase.weights_path.name)
            for file in phase.path.glob("*.toml"):
                shutil.copy(file, copy.path)
            for start in phase.provenance():
                copy.add_provenance(start | {"command": _without_folders(start["command"])})
            curves = phase.curves()
            copy.write_curves(curves[:: -(len(curves) // _CURVE_ROWS + 1)][::-1])
        for name in ("run.toml", "config.toml", "world.toml", "robot.xml"):
            shutil.copy(source.path / name, folder)
    return out


def _without_folders(command: str) -> str:
    """Absolute paths mean nothing elsewhere, and tell of the author's machine."""
    words = shlex.split(command)
    return shlex.join(Path(word).name if Path(word).is_absolute() else word for word in words)
