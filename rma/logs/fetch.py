"""Download the public logs listed in `public.tsv`, checking each file's hash."""

import csv
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pooch

from envs.errors import InputError
from rma.files import staged

_MANIFEST = Path(__file__).with_name("public.tsv")
_URL = "https://raw.githubusercontent.com/{repository}/{commit}/{path}"


@dataclass(frozen=True)
class Fetched:
    logs: list[str]
    credit: str = (
        "Optimal Robotics Lab, github.com/Optimal-Robotics-Lab/unitree-go2, Apache-2.0; the chirp "
        "by the DLS Lab, github.com/iit-DLSLab/sim2real-robot-identification, BSD-3-Clause"
    )

    def __str__(self) -> str:
        return "\n".join([*self.logs, f"Recorded by: {self.credit}"])


def fetch_logs(out: str | Path = "runs/logs") -> Fetched:
    """`RMA_LOG_MIRROR` names a folder to copy from instead."""
    with _MANIFEST.open(encoding="utf-8", newline="") as file:
        entries = list(csv.DictReader(file, delimiter="\t"))
    for entry in entries:
        path = Path(out) / entry["file"]
        if not path.exists():
            _fetch(entry, path)
        elif pooch.file_hash(str(path)) != entry["sha256"]:
            raise InputError(f"{path} differs from the published file; move it away and try again")
    tables = [Path(out) / entry["file"] for entry in entries if entry["file"].endswith(".csv")]
    archives = [str(Path(out) / e["file"]) for e in entries if e["file"].endswith(".pt")]
    return Fetched([*sorted({str(table.parent) for table in tables}), *archives])


def _fetch(entry: dict[str, str], path: Path) -> None:
    mirror = os.environ.get("RMA_LOG_MIRROR")
    source = str(Path(mirror).expanduser() / entry["file"]) if mirror else _URL.format(**entry)
    with staged(path) as scratch:
        try:
            if mirror:
                shutil.copyfile(source, scratch)
            else:
                pooch.HTTPDownloader(timeout=20)(source, str(scratch), None)
        except OSError as error:
            if mirror:
                raise InputError(f"RMA_LOG_MIRROR: {source}: {error.strerror}") from error
            raise InputError(
                f"cannot download {entry['file']} ({type(error).__name__}), and RMA_LOG_MIRROR "
                "names no local copy"
            ) from error
        if pooch.file_hash(str(scratch)) != entry["sha256"]:
            raise InputError(f"{source} does not have the published SHA-256")
