"""Merge a study's rows into its published results, and write them on the page of results."""

import re
from collections.abc import Sequence
from pathlib import Path

from envs.errors import InputError
from rma.files import read_json, write_json, write_records, write_text
from rma.report import findings
from rma.report.findings import Caution, Findings
from rma.report.seeds import Row
from rma.studies import results
from rma.studies.cells import origin_file
from rma.studies.grid import Study, read_study
from rma.studies.measures import TABLES
from rma.studies.plan import DEFAULT_SCALE
from rma.studies.published import origins_file, read_origins, read_published, rows_file

RESULTS_PAGE = "results.md"

BLOCK = re.compile(r"(<!-- results: (\S+) (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
"""The generated part of a Markdown page: a study's name and scale, then its tables and plots."""


def publish_results(
    study: str | Path,
    scale: str = DEFAULT_SCALE,
    out: str | Path = "runs/studies",
    docs: str | Path | None = None,
) -> Path:
    """Merge the rows that a study has so far into its published results, and return their file.

    With `docs`, also rewrite the study's tables and plots in that folder. This works without new
    rows too, so that the page can follow a change in how tables are formatted.
    """
    if scale == "smoke":
        raise InputError("smoke results are no evidence, and are not published")
    file = Path(study)
    planned = read_study(file, scale, "mujoco")
    published = read_published(planned)

    # Every table is checked before any is written, so that a refusal changes nothing.
    merged = {}
    for table in TABLES:
        source = results.output_file(out, file, scale, table)
        new_rows = results.read_rows(source, table)
        if not new_rows:
            continue
        if _recipes_differ(new_rows, published.current.get(table, [])):
            raise InputError(f"{source} is of other settings than {file} has now; run it")
        old_rows = results.read_rows(rows_file(file, table), table)
        merged[table] = _merge(old_rows, new_rows)

    if not merged and not (docs and any(published)):
        scores = results.output_file(out, file, scale, "scores")
        raise InputError(f"{scores} has no rows yet; run the study first")
    if merged:
        _write_rows(file, merged, Path(out) / "cells")
    if docs:
        _write_block(Path(docs), file, scale)
    return rows_file(file, "scores")


def block(file: Path, scale: str) -> tuple[str, Findings]:
    """The Markdown of a study's published results, and the findings that it shows."""
    study = read_study(file, scale, "mujoco")
    published = read_published(study)
    done = sum(published.has(study, cell) for cell in study.cells)
    why = " and ".join(published.reasons)
    # Stale rows cannot be compared with current ones, so they are shown only until there are some.
    shown = published.current or published.stale
    cautions = []
    if shown is published.stale and shown:
        cautions.append(f"STALE: {why} since these rows were measured.")
    elif done < len(study.cells):
        cautions.append(
            f"Unfinished: {done} of this study's {len(study.cells)} cells are published in full."
        )
        cautions += [f"Other rows are stale and are left out, as {why}."] if why else []
    found = Findings(tuple(map(Caution, cautions)))
    if shown:
        found += results.findings(study, None, _in_order(study, shown))
    return f"\n{findings.markdown(found, f'figures/{file.stem}-{scale}-')}\n\n", found


def _in_order(study: Study, tables: dict[str, list[Row]]) -> dict[str, list[Row]]:
    """That of the study's cells, whichever order they were published in."""
    groups = [results.identity(results.describe(study, cell), study.varied) for cell in study.cells]

    def place(row: Row) -> int:
        group = results.identity(row, study.varied)
        return groups.index(group) if group in groups else len(groups)

    return {table: sorted(rows, key=place) for table, rows in tables.items()}


def _write_rows(file: Path, merged: dict[str, list[Row]], cells: Path) -> None:
    """With the origins that they name. Those go first, so that no row is ever without its own."""
    origins = read_origins(file)
    for row in (row for rows in merged.values() for row in rows):
        name = row.get("origin")
        if name and name not in origins and origin_file(cells, name).exists():
            origins[name] = read_json(origin_file(cells, name))
    write_json(origins_file(file), origins)
    for table, rows in merged.items():
        write_records(rows_file(file, table), rows)

    every_row = [row for t in TABLES for row in results.read_rows(rows_file(file, t), t)]
    named = {row.get("origin") for row in every_row}
    write_json(origins_file(file), {name: origins[name] for name in origins if name in named})


def _key_columns(row: Row) -> list[str]:
    """The columns that say which cell, policy and world a row is of."""
    header = list(row)
    return [*header[: header.index("seed") + 1], "policy", "scored_in"]


def _recipes_differ(new_rows: Sequence[Row], published_rows: Sequence[Row]) -> bool:
    """Whether a new row would replace a published one that was made with other settings."""
    keys = _key_columns(new_rows[0])
    new_recipes = {results.identity(row, keys): row["recipe"] for row in new_rows}
    return any(
        new_recipes.get(results.identity(row, keys), row["recipe"]) != row["recipe"]
        for row in published_rows
    )


def _merge(old_rows: list[Row], new_rows: list[Row]) -> list[Row]:
    """New rows replace old ones of the same cell. The run's path is local, so it is left out."""
    keys = _key_columns(new_rows[0])
    replaced = {results.identity(row, keys) for row in new_rows}
    kept = [row for row in old_rows if results.identity(row, keys) not in replaced]
    return [{key: value for key, value in row.items() if key != "run"} for row in kept + new_rows]


def _write_block(docs: Path, file: Path, scale: str) -> None:
    """Rewrite the study's block where it stands, or else add it to the page of results."""
    text, found = block(file, scale)
    for plot in found.plots:
        findings.save(plot, docs / "figures" / f"{file.stem}-{scale}-{plot.name}.png")

    for page in sorted(docs.glob("*.md")):
        content = page.read_text(encoding="utf-8")
        for match in BLOCK.finditer(content):
            if (match[2], match[3]) == (file.stem, scale):
                write_text(page, content[: match.start(4)] + text + content[match.end(4) :])
                return

    page = docs / RESULTS_PAGE
    content = page.read_text(encoding="utf-8") if page.exists() else "# Results\n"
    heading = f"## The study {file.stem}, at scale {scale}"
    new_block = f"<!-- results: {file.stem} {scale} -->\n{text}<!-- end -->"
    write_text(page, f"{content}\n{heading}\n\n{new_block}\n")
