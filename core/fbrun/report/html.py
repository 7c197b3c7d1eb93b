"""report.html: one self-contained page."""

import base64
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from fbrun.contracts.exhibits import Report
from fbrun.report.widths import longest


def page(report: Report, drawings: Mapping[int, bytes]) -> str:
    """`drawings` holds each chart's SVG, by the chart's id."""
    sources = {key: "data:image/svg+xml;base64," + base64.b64encode(svg).decode() for key, svg in drawings.items()}
    return _render("page.html", report=report, source=lambda chart: sources.get(id(chart)))


def fragment(report: Report) -> str:
    """Findings and main tables, for a notebook."""
    return _render("notebook.html", report=report)


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("fbrun.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["longest"] = longest
    return environment.get_template(template).render(values)
