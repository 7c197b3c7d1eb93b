"""Walk-forward forecasting without look-ahead, and tests of forecast efficiency."""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fbrun.api import run as run
    from fbrun.arrays import Floats as Floats
    from fbrun.auditing.audit import Audit as Audit
    from fbrun.auditing.audit import audit as audit
    from fbrun.contracts.estimate import LEVEL as LEVEL
    from fbrun.contracts.estimate import Estimate as Estimate
    from fbrun.contracts.forecaster import BatchForecaster as BatchForecaster
    from fbrun.contracts.forecaster import Forecast as Forecast
    from fbrun.contracts.forecaster import Forecaster as Forecaster
    from fbrun.contracts.forecaster import Regularization as Regularization
    from fbrun.contracts.forecaster import Requires as Requires
    from fbrun.contracts.sample import Sample as Sample
    from fbrun.contracts.sample import Sweep as Sweep
    from fbrun.contracts.source import Inputs as Inputs
    from fbrun.contracts.source import Source as Source
    from fbrun.contracts.split import Groups as Groups
    from fbrun.contracts.split import SampleSplit as SampleSplit
    from fbrun.contracts.study import Study as Study
    from fbrun.contracts.test import EfficiencyTest as EfficiencyTest
    from fbrun.contracts.test import Needs as Needs
    from fbrun.data.dates import read_date as read_date
    from fbrun.data.frames import as_frame as as_frame
    from fbrun.data.panel import VARIABLES as VARIABLES
    from fbrun.data.panel import Panel as Panel
    from fbrun.data.table import Table as Table
    from fbrun.errors import InputError as InputError
    from fbrun.errors import NotApplicable as NotApplicable
    from fbrun.hooks import hookimpl as hookimpl
    from fbrun.inspecting.description import Description as Description
    from fbrun.inspecting.description import check as check
    from fbrun.inspecting.proposal import init as init
    from fbrun.ledger import Ledger as Ledger
    from fbrun.regression.inference import t_test as t_test
    from fbrun.regression.multiple import with_adjusted_p_values as with_adjusted_p_values
    from fbrun.regression.series import difference as difference
    from fbrun.regression.series import mean_over_time as mean_over_time
    from fbrun.regression.terms import Regression as Regression
    from fbrun.regression.test import Estimation as Estimation
    from fbrun.regression.test import RegressionTest as RegressionTest
    from fbrun.regression.test import regress as regress
    from fbrun.regression.yearly import Yearly as Yearly
    from fbrun.regression.yearly import YearlyTest as YearlyTest
    from fbrun.report.charts import Chart as Chart
    from fbrun.report.charts import Plot as Plot
    from fbrun.report.charts import Series as Series
    from fbrun.report.exhibits import Exhibit as Exhibit
    from fbrun.report.exhibits import Report as Report
    from fbrun.report.exhibits import TextTable as TextTable
    from fbrun.report.layout import attrition_table as attrition_table
    from fbrun.report.tables import starred as starred
    from fbrun.report.tables import whole as whole
    from fbrun.results import Results as Results
    from fbrun.settings import Dataset as Dataset
    from fbrun.settings import Grid as Grid
    from fbrun.studying.bench import Bench as Bench
    from fbrun.studying.study import study as study
    from fbrun.walk.scaling import Standardized as Standardized
    from fbrun.walk.window import Block as Block
    from fbrun.walk.window import Window as Window
    from fbrun.wording import number as number
    from fbrun.wording import probability as probability
    from fbrun.wording import stars as stars
    from fbrun.wording import stated as stated

_IMPORTED_AT = time.time()  # code that changed after it is not cached

# Imported on first use, so that `fbrun --help` loads no numerical library.
_PUBLIC = {
    "api": "run",
    "arrays": "Floats",
    "auditing.audit": "Audit audit",
    "contracts.estimate": "LEVEL Estimate",
    "contracts.forecaster": "BatchForecaster Forecast Forecaster Regularization Requires",
    "contracts.sample": "Sample Sweep",
    "contracts.source": "Inputs Source",
    "contracts.split": "Groups SampleSplit",
    "contracts.study": "Study",
    "contracts.test": "EfficiencyTest Needs",
    "data.frames": "as_frame",
    "data.panel": "Panel VARIABLES",
    "data.dates": "read_date",
    "data.table": "Table",
    "errors": "InputError NotApplicable",
    "hooks": "hookimpl",
    "inspecting.description": "Description check",
    "inspecting.proposal": "init",
    "ledger": "Ledger",
    "regression.inference": "t_test",
    "regression.multiple": "with_adjusted_p_values",
    "regression.series": "difference mean_over_time",
    "regression.terms": "Regression",
    "regression.test": "Estimation RegressionTest regress",
    "regression.yearly": "Yearly YearlyTest",
    "report.charts": "Chart Plot Series",
    "report.exhibits": "Exhibit Report TextTable",
    "report.layout": "attrition_table",
    "report.tables": "starred whole",
    "results": "Results",
    "settings": "Dataset Grid",
    "studying.bench": "Bench",
    "studying.study": "study",
    "walk.scaling": "Standardized",
    "walk.window": "Block Window",
    "wording": "number probability stars stated",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'fbrun' has no attribute '{name}'")
        return getattr(import_module(f"fbrun.{_MODULE_OF[name]}"), name)
