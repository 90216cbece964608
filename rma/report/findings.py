"""Sentences, tables and plots, written out as a page, as LaTeX and PDF, or as Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rma.files import staged, write_text
from rma.report import page, plots
from rma.report.tables import Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": r"$^2$"}  # As text, they can come from a Type 3 font.
)

_CREATOR = "rma"
"""It marks our PDF files, which alone may be removed when a report is written again."""


class Caution(str):
    """A sentence that limits what the rest is worth."""


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Findings:
    parts: tuple[str | Table | Plot, ...] = ()

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(self.parts + other.parts)

    def __str__(self) -> str:
        return "\n\n".join(str(part) for part in self.parts if not isinstance(part, Plot))

    @property
    def plots(self) -> list[Plot]:
        return [part for part in self.parts if isinstance(part, Plot)]


def panels(
    rows: int, columns: int, height: float = 2.4, **options: object
) -> tuple[Figure, np.ndarray]:
    """As wide as the two columns of a paper."""
    figure = Figure(figsize=(7.2, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, grid


def legend_above(figure: Figure, axes: Axes) -> None:
    """The entries of one panel, outside all panels, where they hide no data."""
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=4, frameon=False, fontsize=9)


def write(folder: Path, title: str, found: Findings) -> Path:
    """report.html, tables.tex and figures/*.pdf. Returns the page."""
    write_text(folder / "tables.tex", latex(found))
    for earlier in folder.glob("figures/*.pdf"):
        if f"/Creator ({_CREATOR})".encode() in earlier.read_bytes():
            earlier.unlink()
    for plot in found.plots:
        save(plot, folder / "figures" / f"{plot.name}.pdf")
    note = (
        "Scores are from simulation, and are not validated on hardware. Beside this page lie its "
        "rows as CSV, its tables in tables.tex, and its plots as PDF in figures/."
    )
    return write_page(folder / "report.html", title, found, note)


def write_page(path: Path, title: str, found: Findings, note: str) -> Path:
    parts = [
        (
            type(part).__name__,
            (part.caption, plots.as_uri(part.figure)) if isinstance(part, Plot) else part,
        )
        for part in found.parts
    ]
    page.write(path, "findings.html", title=title, parts=parts, note=note)
    return path


def save(plot: Plot, path: Path) -> None:
    # Publishers refuse the Type 3 fonts that Matplotlib would embed.
    with matplotlib.rc_context({"pdf.fonttype": 42}), staged(path) as scratch:
        marks = {"Creator": _CREATOR} if path.suffix == ".pdf" else None
        plot.figure.savefig(scratch, format=path.suffix[1:], dpi=130, metadata=marks)


def latex(found: Findings) -> str:
    lines = [r"% Needs \usepackage{booktabs,adjustbox}."]
    for caution in (part for part in found.parts if isinstance(part, Caution)):
        lines += ["", rf"\textbf{{{' '.join(caution.translate(_LATEX).split())}}}"]
    for table in (part for part in found.parts if isinstance(part, Table)):
        header, *body = (
            " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in row) + r" \\"
            for row in (table.header, *table.rows)
        )
        lines += [
            "",
            r"\begin{table*}\centering",
            rf"\caption{{{table.title.translate(_LATEX)}}}",
            r"\begin{adjustbox}{max width=\textwidth}",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}\end{adjustbox}\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def markdown(found: Findings, images: str) -> str:
    """`images` is the start of each plot's path."""

    def plain(text: str) -> str:
        return re.sub(r"([|<*\\])", r"\\\1", text)

    blocks = []
    for part in found.parts:
        if isinstance(part, Table):
            rows = [part.header, ["---"] * len(part.header), *part.rows]
            lines = "\n".join(f"| {' | '.join(map(plain, row))} |" for row in rows)
            blocks.append(f"**{plain(part.title)}**\n\n{lines}")
        elif isinstance(part, Plot):
            blocks.append(f"![{part.name}]({images}{part.name}.png)\n\n{plain(part.caption)}")
        else:
            blocks.append(plain(part))
    return "\n\n".join(blocks)
