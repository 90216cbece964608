"""Which logs are trials of their own, and how each ended. Where accounts differ, a fall stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envs.errors import InputError
from rma.logs.copies import JointPath, group_copies, repeats
from rma.logs.label_files import find_label_files, stated_outcome
from rma.logs.log import Log, Outcome
from rma.replay.twins import Twinned


@dataclass(frozen=True)
class Counted:
    """One recording, however many copies of it there are."""

    log: Log
    """The copy that is measured."""
    key: str
    """The fingerprint that it is stored under, which is another's if that was stored first."""
    superseded: set[str]
    """The fingerprints of its other copies that are stored as trials of their own."""


def claimed_outcome(log: Log, path: Path, stored: Twinned | None, default: Outcome | None) -> Log:
    """With the outcome that its label file, its recorder, an earlier call or `default` gives it."""
    labels = find_label_files(path)
    if stated_outcome(labels.own):
        return log
    earlier = stored.outcome if stored else None
    outcome = "fall" if earlier == "fall" else log.outcome or earlier or default
    for file in labels.stray:
        if outcome == "success" and stated_outcome(file) not in (None, "success"):
            raise InputError(
                f"{log.name} would count as a success, but {file} reports a fall and belongs to "
                "no log. Name that file after its log, as NAME.trial.toml, or move it away"
            )
    log = replace(log, outcome=outcome)
    if default not in (None, outcome):
        return log.warn(f"it is known as a {outcome}, and stays one; a label file can correct that")
    return log


def count_once(
    logs: Sequence[Log], stored: Mapping[str, Twinned], stored_paths: Mapping[str, JointPath]
) -> list[Counted]:
    """A copy of a stored trial can turn it into a fall, but not into a success."""
    counted: dict[str, Counted] = {}
    for log, *copies in group_copies(logs):
        log = log.warn(*(repeats(copy.name, "it") for copy in copies))
        given = [each.fingerprint for each in (log, *copies)]
        path = JointPath.of(log)
        overlapping = [
            key
            for key, other in stored_paths.items()
            if key not in given and stored[key].simulated == log.simulated and path.overlaps(other)
        ]
        known = [key for key in given if key in stored] + overlapping
        # A conversion to another format loses the stage, which must not take a trial off the rope.
        stages = [each.stage for each in (log, *copies)] + [stored[key].stage for key in known]
        log = replace(log, stage=next(filter(None, stages), None))
        key = log.fingerprint
        if overlapping:
            key = min(overlapping, key=lambda key: stored[key].outcome != "fall")
            log = _as_copy_of(log, stored[key])
        # Two parts of one stored recording need not overlap each other. The one that fell counts.
        if key not in counted or (log.outcome == "fall" and counted[key].log.outcome != "fall"):
            counted[key] = Counted(log, key, set(given) - {key})
        else:
            first = counted[key]
            counted[key] = replace(first, log=first.log.warn(repeats(log.name, "it")))
    return [*counted.values()]


def _as_copy_of(log: Log, stored: Twinned) -> Log:
    outcome = "fall" if "fall" in (log.outcome, stored.outcome) else stored.outcome
    return replace(log, outcome=outcome).warn(repeats("it", f"the stored trial {stored.log}"))
