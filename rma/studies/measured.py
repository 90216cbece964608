"""A study's rows, as its reports take them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from rma.report import seeds
from rma.report.seeds import Rows
from rma.report.tables import metric_names, metrics_of

Tables = Mapping[str, Rows]
"""A study's scores, and each of its extras, by name."""
Group = tuple[str, ...]
"""A value for each varied setting. The cells of a group differ only in their seed."""

INTERVALS = "± is a 95% t-interval over seeds"


@dataclass(frozen=True)
class Measured:
    label: str
    """The study, its scale, and what that is worth. Every table's title ends with it."""
    varied: Sequence[str]
    shown: Tables
    """What conclusions are drawn from: the user's rows, the published ones, or both."""
    own: Tables
    reference: Tables
    baselines: Collection[Group] = ()
    """Those whose policy never had a privileged z."""
    names: Mapping[Group, str] = field(default_factory=dict)
    """In place of the usual ones."""

    def rows(self, table: str = "scores") -> Rows:
        return self.shown.get(table, [])

    @property
    def metrics(self) -> dict[str, str]:
        return metrics_of(self._all_rows)

    @property
    def metric_names(self) -> str:
        return metric_names(self.metrics)

    @property
    def groups(self) -> list[Group]:
        return list(seeds.grouped(self._all_rows, *self.varied))

    def name(self, group: Group, policy: str = "") -> str:
        """A baseline has only one policy, so that goes unnamed."""
        parts = group if group in self.baselines and any(group) else (*group, policy)
        return self.names.get(group) or ", ".join(filter(None, parts))

    @property
    def _all_rows(self) -> Rows:
        return [row for table in ("scores", "budget", "sweeps") for row in self.rows(table)]
