"""A report as files."""

import logging

from fbrun.disk import slug, unused
from fbrun.report import html, latex
from fbrun.report.exhibits import Report


def files(report: Report) -> dict[str, bytes]:
    from fbrun.report.drawing import draw  # matplotlib is slow to import

    drawings, figures = {}, dict[str, bytes]()
    for chart in (chart for exhibit in report.exhibits for chart in exhibit.charts):
        try:
            picture = draw(chart, f"Data: {report.data}" if report.simulated else "")
        except Exception as error:  # a plugin's figure must not take the results with it
            logging.getLogger("fbrun").error("The figure '%s' could not be drawn: %s", chart.name, error)
            continue
        drawings[id(chart)] = picture.svg
        figures[unused(slug(chart.name).lower(), figures)] = picture.pdf
    return {
        "report.html": html.page(report, drawings).encode(),
        **latex.files(report),
        **{f"figures/{name}.pdf": pdf for name, pdf in figures.items()},
    }
