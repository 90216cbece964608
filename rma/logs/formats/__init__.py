"""Files to tables of numbers. A file's suffix picks its reader."""

from collections.abc import Callable
from pathlib import Path

from envs.errors import InputError, how_to_install
from rma.logs.formats.arrays import read_hdf5, read_npz, read_parquet
from rma.logs.formats.bags import read_bag
from rma.logs.formats.matlab import read_matlab
from rma.logs.formats.table import Table
from rma.logs.formats.text import read_text
from rma.logs.formats.torch import read_torch

READERS: dict[str, Callable[[Path], list[Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_text),
    ".npz": read_npz,
    **dict.fromkeys((".h5", ".hdf5"), read_hdf5),
    ".mat": read_matlab,
    ".parquet": read_parquet,
    **dict.fromkeys((".pt", ".pth"), read_torch),
    **dict.fromkeys((".bag", ".db3", ".mcap"), read_bag),
}


def files_of(log: Path) -> list[Path]:
    """The log itself, or a folder's streams. In a folder, `.txt` files are notes."""
    if not log.exists():
        raise InputError(f"no log at {log}; rma logs fetch downloads public ones")
    is_bag = (log / "metadata.yaml").is_file() and [*log.glob("*.db3*"), *log.glob("*.mcap*")]
    if log.is_file() or is_bag:
        return [log]
    files = sorted(path for path in log.glob("[!.~]*") if path.suffix.lower() in READERS)
    streams = [path for path in files if path.suffix.lower() != ".txt"] or files
    if not streams:
        raise InputError(f"{log} holds no file of a known kind: {', '.join(READERS)}")
    return streams


def read_tables(path: Path) -> list[Table]:
    reader = read_bag if path.is_dir() else READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path} is of no known kind: {', '.join([*READERS, '.rmalog'])}")
    try:
        return reader(path)
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs {error.name}: {how_to_install('formats')}") from error
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise InputError(f"cannot read {path}: {str(error) or type(error).__name__}") from error
