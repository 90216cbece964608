"""Merge a study's rows into its reference, and keep the manual's tables equal to that."""

import re
from pathlib import Path

from envs.errors import InputError
from rma.files import write_records, write_text
from rma.report import findings
from rma.report.findings import Caution, Findings
from rma.studies import results
from rma.studies.grid import read_study
from rma.studies.measures import TABLES
from rma.studies.plan import DEFAULT_SCALE

BLOCK = re.compile(r"(<!-- results: (\S+) (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
"""In a page of Markdown: a study's name and scale, and then what is written from its rows."""


def publish_results(
    study: str | Path,
    scale: str = DEFAULT_SCALE,
    out: str | Path = "runs/studies",
    docs: str | Path | None = None,
) -> Path:
    """Merge the rows that a study has so far into its reference. Nothing else changes that.

    Its blocks in the pages of the folder `docs` are then written anew.
    """
    if scale == "smoke":
        raise InputError("smoke results are no evidence, and are not published")
    file = Path(study)
    sources = {table: results.output_file(out, file, scale, table) for table in TABLES}
    found = {
        table: new for table, path in sources.items() if (new := results.read_rows(path, table))
    }
    if not found:
        raise InputError(f"{sources['scores']} has no rows yet; run the study first")
    counted, merged = results.reference(read_study(file, scale, "mujoco")), {}
    for table, new in found.items():
        header = [*new[0]]
        keys = [*header[: header.index("seed") + 1], "policy", "scored_in"]
        recipes = {results.identity(row, keys): row["recipe"] for row in new}
        for row in counted.get(table, []):
            if recipes.get(results.identity(row, keys), row["recipe"]) != row["recipe"]:
                raise InputError(
                    f"{sources[table]} is of other settings than {file} has now; run it"
                )
        old = results.read_rows(results.reference_file(file, table), table)
        kept = [row for row in old if results.identity(row, keys) not in recipes]
        merged[table] = [{k: v for k, v in row.items() if k != "run"} for row in (*kept, *new)]
    for table, rows in merged.items():
        write_records(results.reference_file(file, table), rows)
    for page in sorted(Path(docs).glob("*.md")) if docs else ():
        _rewrite(page, file, scale)
    return results.reference_file(file, "scores")


def block(file: Path, scale: str) -> tuple[str, Findings]:
    """The Markdown of a study's reference, and its findings."""
    study = read_study(file, scale, "mujoco")
    published = results.reference(study)
    done = sum(results.is_published(study, cell, published) for cell in study.cells)
    found = results.findings(study, None, published) if published else Findings()
    if done < len(study.cells):
        unfinished = f"Unfinished: {done} of this study's {len(study.cells)} cells are published."
        found = Findings((Caution(unfinished),)) + found
    return f"\n{findings.markdown(found, f'figures/{file.stem}-{scale}-')}\n\n", found


def _rewrite(page: Path, file: Path, scale: str) -> None:
    def anew(match: re.Match[str]) -> str:
        if (match[2], match[3]) != (file.stem, scale):
            return match[0]
        text, found = block(file, scale)
        for plot in found.plots:
            findings.save(plot, page.parent / "figures" / f"{file.stem}-{scale}-{plot.name}.png")
        return match[1] + text + match[5]

    before = page.read_text(encoding="utf-8")
    if (after := BLOCK.sub(anew, before)) != before:
        write_text(page, after)
