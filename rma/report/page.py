"""Self-contained HTML: no script, and nothing to fetch."""

from pathlib import Path
from typing import Any

import jinja2

from rma.files import write_text


def write(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rma.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    write_text(path, pages.get_template(template).render(values))
