"""One peer's forecasts, one period ahead, refitted every year. It replaces the file of rows, and prints its seconds."""

import sys
from time import perf_counter

import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import ExpandingMean, RollingMean
from mlforecast.target_transforms import Differences, LocalStandardScaler
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

peer, path, season, years = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
rows = pd.read_parquet(path).astype({"ds": "datetime64[ns]"})
frequency = {4: "QE", 12: "ME"}[season]
walk = {"df": rows, "h": 1, "step_size": 1, "n_windows": season * years, "refit": season}

started = perf_counter()
if peer == "AutoETS":
    library = StatsForecast([AutoETS(season_length=season, alias="forecast")], frequency, n_jobs=-1)
else:
    # As its guides advise: lags over two seasons, rolling means, the season as a feature, and each series scaled.
    differences = [Differences([1])] if "differenced" in peer else []
    library = MLForecast(
        {"forecast": LGBMRegressor(verbosity=-1, random_state=0)},
        frequency,
        lags=range(1, 2 * season + 1),
        lag_transforms={1: [ExpandingMean(), RollingMean(season)]},
        date_features=["month"],
        target_transforms=[*differences, LocalStandardScaler()],
    )
forecasts = library.cross_validation(**walk)
print(perf_counter() - started)
forecasts[["unique_id", "ds", "forecast"]].to_parquet(path)
