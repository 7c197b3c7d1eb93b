"""report.html: one self-contained page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from fbrun.report.layout import Report


def page(report: Report) -> str:
    from fbrun.report.figures import figures  # matplotlib is slow to import

    return _render("page.html", report=report, figures=[list(figures(each, report.data)) for each in report.sections])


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
