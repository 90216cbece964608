"""The trials that a run keeps for each version of its policy."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import filelock

from envs.settings import parse
from rma.files import read_json, write_json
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
    """By their log's fingerprint, so that none counts twice."""

    def of_kind(self, simulated: bool) -> list[Twinned]:
        return [trial for trial in self.trials.values() if trial.simulated == simulated]


def versions(run: Run) -> list[Version]:
    """Oldest first."""
    # A shipped run may bring trials of its own, and later ones are kept elsewhere.
    files = {p.name: p for f in (run.path / "gap", run.gap_folder) for p in f.glob("[!.]*.json")}
    found = [parse(Version, read_json(path), path) for path in files.values()]
    return sorted(found, key=lambda version: version.first_tried)


def keep_trials(run: Run, policy: str, trials: dict[str, Twinned]) -> None:
    run.gap_folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(run.gap_folder / ".lock"):
        new = Version(policy, run.name, datetime.now(UTC).isoformat(), {})
        old = next((version for version in versions(run) if version.policy == policy), new)
        whole = Version(policy, old.run, old.first_tried, old.trials | trials)
        write_json(run.gap_folder / f"{policy}.json", asdict(whole))


def hardware_status(run: Run, policy: str = "student") -> str:
    """Only real trials of these very weights, off the rope and with outcomes, change it."""
    kept = versions(run) if policy == "student" else []
    if not kept:
        return NOT_VALIDATED
    own = loading.student_hash(run)
    real = [t for version in kept if version.policy == own for t in version.of_kind(False)]
    roped = [t for t in real if t.outcome and t.stage not in (None, "free")]
    result = compare([t for t in real if t not in roped])
    if result.real_success_interval is None:
        return NOT_VALIDATED + (
            f" Trials on a rope do not count, and it has {len(roped)}." * bool(roped)
        )
    count = result.with_outcome
    low, high = result.real_success_interval
    return (
        f"On hardware this student stayed up in {round(result.real['success_rate'] * count)} of "
        f"{count} trials (95% interval {low:.2f} to {high:.2f})."
    )
