"""A report as files."""

import logging

from fbrun.base.disk import slug, unused
from fbrun.contracts.exhibits import Report
from fbrun.report import html, latex


def files(report: Report) -> tuple[dict[str, bytes], list[str]]:
    """The files, and why any figure is missing from them."""
    from fbrun.report.drawing import draw  # matplotlib is slow to import

    charts = [chart for exhibit in report.exhibits for chart in exhibit.charts]
    stamp = f"Data: {report.data}" if report.simulated else ""
    drawings: dict[int, bytes] = {}
    figures: dict[str, bytes] = {}
    failures = []
    for chart in charts:
        try:
            picture = draw(chart, stamp)
        except Exception as error:  # a plugin's figure must not take the results with it
            logging.getLogger("fbrun").warning("the figure %s failed", chart.name, exc_info=error)
            failures.append(f"The figure '{chart.name}' could not be drawn: {type(error).__name__}: {error}")
            continue
        drawings[id(chart)] = picture.svg
        figures[unused(slug(chart.name).lower(), figures)] = picture.pdf
    contents = {
        "report.html": html.page(report, drawings).encode(),
        **latex.files(report),
        **{f"figures/{name}.pdf": pdf for name, pdf in figures.items()},
    }
    return contents, failures
