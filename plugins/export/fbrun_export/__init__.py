"""What --export-sample writes: each regression's rows, with scripts that rerun it in Stata and R."""

from fbrun import Exporter, hookimpl
from fbrun_export.scripts import stata_and_r


@hookimpl
def register_exporters() -> dict[str, Exporter]:
    return {"stata_and_r": stata_and_r}
