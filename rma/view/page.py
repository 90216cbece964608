"""What the viewers' pages share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from envs.errors import import_extra

SECONDS_A_TABLE = 0.2


def serve(port: int) -> Any:
    """A viser server that only this machine can reach."""
    viser = import_extra("viser", "view")
    server = viser.ViserServer(host="127.0.0.1", port=port, label="rma", verbose=False)
    server.gui.configure_theme(show_share_button=False, show_logo=False)
    return server


def add_policies(gui: Any, names: Sequence[str]) -> Any:
    usual = "student" if "student" in names else names[0]
    return gui.add_dropdown("policy", names, initial_value=usual)


def estimates_table(
    rows: Mapping[str, tuple[str, int]],
    truth: Mapping[str, np.ndarray],
    estimates: Mapping[str, np.ndarray],
    remark: str,
) -> str:
    """As HTML. `rows` gives, for each label, a quantity and which of its entries to show."""

    def cell(values: Mapping[str, np.ndarray], name: str, entry: int) -> str:
        return f"<td align=right>{f'{values[name][0, entry]:.2f}' if name in values else '–'}</td>"

    lines = "".join(
        f"<tr><td>{label}</td>{cell(truth, *at)}{cell(estimates, *at)}</tr>"
        for label, at in rows.items()
    )
    return (
        '<div style="padding: .5em 1em; font-size: .85em; font-variant-numeric: tabular-nums">'
        '<table id="estimates" width="100%"><tr><td></td><th align=right>truth</th>'
        f"<th align=right>student</th></tr>{lines}</table>"
        f"<p>{remark} Simulated.</p></div>"
    )
