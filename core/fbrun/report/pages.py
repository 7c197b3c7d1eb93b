"""A report as files."""

from collections import Counter

from fbrun.disk import slug
from fbrun.report import html, latex
from fbrun.report.exhibits import Report


def files(report: Report) -> dict[str, bytes]:
    from fbrun.report.drawing import draw  # matplotlib is slow to import

    drawings, figures, taken = {}, {}, Counter[str]()
    for chart in (chart for exhibit in report.exhibits for chart in exhibit.charts):
        picture = draw(chart, f"Data: {report.data}" * report.simulated)
        taken[name := slug(chart.name).lower()] += 1
        drawings[id(chart)] = picture.svg
        figures[f"figures/{name}{f'.{taken[name]}' * (taken[name] > 1)}.pdf"] = picture.pdf
    return {
        "report.html": html.page(report, drawings).encode(),
        "tables.tex": latex.document(report).encode(),
        **figures,
    }
