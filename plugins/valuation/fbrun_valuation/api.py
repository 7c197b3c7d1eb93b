"""`fbrun icc`, from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import fbrun
from fbrun_valuation.wide import Wide


def icc(data: Any = None, *, forecasts: Sequence[str] = (), **settings: Any) -> fbrun.Results:
    """Implied costs of capital. The table is `results.files["icc.parquet"]`.

    It takes the arguments of `fbrun.run`, and any `tests` run beside `icc`. `forecasts` names the columns of your
    own forecasts, from one year ahead to five. A forecast table needs no `outcome`.
    """
    columns = (forecasts,) if isinstance(forecasts, str) else tuple(forecasts)
    if columns:
        if data is None or len(columns) > 5:
            raise fbrun.InputError("--forecasts names up to five columns of the file that --data names.")
        data = fbrun.as_frame(data)
        data = Wide(data if isinstance(data, pd.DataFrame) else Path(data), columns)
    tests = settings.pop("tests", ())
    tests = ["icc", *([tests] if isinstance(tests, str) else tests)]
    defaults: dict[str, Any] = {
        "splits": "full",
        "horizons": 1,
        "common_rows": False,
        "origins": "all",
        "usual_models": ["hvz"],
    }
    return fbrun.run("simulated_annual" if data is None else data, tests=tests, **defaults | settings)
