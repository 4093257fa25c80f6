"""report.html as text."""

from __future__ import annotations

from pathlib import Path

import jinja2

from ..._tune.log.standing import Standing
from .content import page

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def page_text(standing: Standing, servers: int, before: Standing | None) -> str:
    return _TEMPLATES.get_template("report.html.j2").render(page=page(standing, servers, before)) + "\n"
