"""The trials that a run keeps for each version of its policy."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import filelock
import numpy as np

from envs.errors import StorageError
from envs.settings import parse
from rma.files import read_json, staged, write_json
from rma.logs.copies import JointPath
from rma.replay.twins import Twinned, compare
from rma.runs import loading
from rma.runs.run import Run

NOT_VALIDATED = "This policy is not validated on hardware."


@dataclass(frozen=True)
class Version:
    policy: str
    """Its hash."""
    run: str
    first_tried: str
    trials: dict[str, Twinned]
    """By their log's fingerprint."""

    def of_kind(self, simulated: bool) -> list[Twinned]:
        return [trial for trial in self.trials.values() if trial.simulated == simulated]


def versions(run: Run) -> list[Version]:
    """Oldest first."""
    files = {path.name: path for folder in _folders(run) for path in folder.glob("[!.]*.json")}
    found = [parse(Version, read_json(path), path) for path in files.values()]
    return sorted(found, key=lambda version: version.first_tried)


def stored_trials(run: Run, policy: str) -> dict[str, Twinned]:
    return next((version.trials for version in versions(run) if version.policy == policy), {})


def stored_joint_paths(run: Run, fingerprints: Collection[str]) -> dict[str, JointPath]:
    """What a copy of a stored trial is recognised by. Unchecked trials have none."""
    files = {path.stem: path for folder in _folders(run) for path in folder.glob("angles/*.npy")}
    paths = {}
    for key in fingerprints:
        try:
            if key in files:
                paths[key] = JointPath(np.load(files[key]))
        except (ValueError, EOFError) as error:
            raise StorageError(f"{files[key]} is damaged; move it away to go on") from error
    return paths


def locked(run: Run) -> filelock.BaseFileLock:
    """Held from reading the stored trials to `keep_trials`, so that no two calls add one trial."""
    run.gap_folder.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(run.gap_folder / ".lock")


def keep_trials(
    run: Run, policy: str, trials: dict[str, Twinned], new_paths: Mapping[str, JointPath]
) -> None:
    """`trials` are all that this policy has, the earlier ones included."""
    for key, path in new_paths.items():
        with (
            staged(run.gap_folder / "angles" / f"{key}.npy") as scratch,
            scratch.open("wb") as file,
        ):
            np.save(file, path.angles.astype(np.float32))
    first = Version(policy, run.name, datetime.now(UTC).isoformat(), {})
    version = next((each for each in versions(run) if each.policy == policy), first)
    write_json(run.gap_folder / f"{policy}.json", asdict(replace(version, trials=trials)))


def hardware_status(run: Run, policy: str = "student") -> str:
    """Only real, checked trials of these very weights, off the rope, validate it."""
    if policy != "student" or not versions(run):
        return NOT_VALIDATED
    real = [t for t in stored_trials(run, loading.student_hash(run)).values() if not t.simulated]
    free = [trial for trial in real if not trial.is_roped]
    checked = [trial for trial in free if trial.outcome and trial.checked]
    unchecked = [trial for trial in free if trial.outcome and not trial.checked]
    roped = sum(trial.is_roped and trial.outcome is not None for trial in real)
    unknown = sum(trial.outcome is None for trial in free)

    sentences = [NOT_VALIDATED]
    if interval := compare(checked).real_success_interval:
        sentences = [
            f"On hardware this student stayed up in {_count(checked)} trials "
            f"(95% interval {interval[0]:.2f} to {interval[1]:.2f})."
        ]
    elif roped:
        sentences.append(f"Trials on a rope do not count, and it has {roped}.")
    if unknown:
        sentences.append(f"Trials without an outcome do not count, and it has {unknown}.")
    if unchecked:
        sentences.append(
            f"An earlier release stored unchecked trials, with {_count(unchecked)} as successes. "
            "They count once you give their logs to rma gap again."
        )
    return " ".join(sentences)


def _count(trials: Sequence[Twinned]) -> str:
    return f"{sum(trial.outcome == 'success' for trial in trials)} of {len(trials)}"


def _folders(run: Run) -> tuple[Path, Path]:
    """A shipped run may bring trials of its own, and later ones are kept elsewhere."""
    return run.path / "gap", run.gap_folder
