"""The Bank's two files, as arguments for `fbrun.run`. Nothing here comes from forecast_evaluation."""

from pathlib import Path

from cases import K


def arguments(folder: Path, variable: str) -> dict:
    """Growth over four quarters, in percent, always within one vintage."""
    return {
        "data": folder / "forecasts.parquet",
        "entity": "variable",
        "filters": [f"variable == '{variable}'"],
        "time": "vintage_date",
        "target": "date",
        "horizon_column": "forecast_horizon",
        "forecaster_column": "source",
        "given": "value",
        "outturns": folder / "outturns.parquet",
        "outcome": "value",
        "vintage": "vintage_date",
        "release": K + 1,
        "provisional": True,
        "growth": 4,
    }
