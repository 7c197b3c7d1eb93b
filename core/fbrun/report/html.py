"""report.html: one self-contained page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from fbrun.report.layout import Report


def page(report: Report) -> str:
    from fbrun.report.figures import figures, sweep_picture  # matplotlib is slow to import

    return _render(
        "page.html",
        report=report,
        figures=[list(figures(section, report.data)) for section in report.sections],
        sweep_figures=[sweep_picture(sweep, report.data) for sweep in report.sweeps],
    )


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
    return environment.get_template(template).render(values)
