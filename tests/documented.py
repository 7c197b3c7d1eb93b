"""The files that the manual's examples name, made small."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from fbrun.cli import main
from fbrun_studies.spillover.simulation import simulate
from support import history, real_data
from test_announcements import announcements

SMALL = """
sources.simulated.firms = 30
sources.simulated_annual.firms = 60
sources.signals.firms = 40
studies.spillover.stocks = 10
studies.regularization.every = 40
forecasters.gbm.n_estimators = 3
forecasters.rf.n_estimators = 3
forecasters.mlp = { epochs = 1, ensemble = 1, widths = [4], batch_size = 16 }
forecasters.mine = { use = "sklearn.linear_model.LinearRegression" }
tests.trend.draws = 50
tests.influence = { entities = 1, rows = 1 }
"""


def firms():
    frame = history(firms=40).rename(columns={"firm": "gvkey", "fyend": "datadate", "filed": "rdq", "rd": "xrd"})
    frame = frame.assign(
        fyear=frame.datadate.dt.year, ib=frame.eps * 10, at=frame.assets / 1e8, indfmt="INDL", sich=3500
    )
    forecasts = {f"e{year}": 2 + year / 10 for year in range(1, 6)}
    return frame.assign(date=frame.rdq, market_equity=20 + frame.signal, ceq=10, payout=0.4, growth=0.02, **forecasts)


def forecasts(frequency, entities, periods):
    keys = pd.MultiIndex.from_product([range(entities), pd.period_range("2000", periods=periods, freq=frequency)])
    random = np.random.default_rng(0)
    rows = keys.to_frame(index=False, name=["entity", "period"]).assign(actual=random.normal(size=len(keys)))
    rows = pd.concat(rows.assign(origin=(rows.period - ahead).dt.end_time.dt.normalize()) for ahead in (1, 2, 3))
    return rows.assign(forecast=rows.actual / 2 + random.normal(size=len(rows))).reset_index(drop=True)


def ibes(path):
    rows = forecasts("Y", 20, 10)
    ends, origins = rows.period.dt.end_time.dt.normalize(), rows.origin + pd.Timedelta(days=75)
    columns = {"permno": rows.entity, "statpers": origins, "fpedats": ends, "anndats": ends + pd.Timedelta(days=40)}
    pd.DataFrame(columns | {"actual": rows.actual, "meanest": rows.forecast}).to_stata(path, write_index=False)


def backtest():
    rows = forecasts("D", 3, 40)
    columns = {"unique_id": rows.entity, "ds": rows.period.dt.start_time, "cutoff": rows.origin}
    return pd.DataFrame(columns | {"y": rows.actual, "LGBMRegressor": rows.forecast})


def inflation(path):
    rows = forecasts("Q", 1, 40).astype({"period": "str"})[["origin", "period", "forecast", "actual"]]
    headings = ["Forecast date", "Target quarter", "My forecast", "Actual inflation"]
    rows.set_axis(headings, axis=1).to_excel(path, index=False)


def quarterly(path):
    rows = forecasts("Q", 20, 24).drop_duplicates(["entity", "period"])
    ends = rows.period.dt.end_time.dt.normalize()
    columns = {"ticker": rows.entity, "period_end": ends, "available_date": ends + pd.Timedelta(days=40)}
    pd.DataFrame(columns | {"net_income": rows.actual}).to_csv(path, index=False)


@cache
def market():
    return simulate(20, 0.25, 0)


def noise(columns, index):
    return pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (len(index), len(columns))), index, columns)


def surprises():
    rows = market()["recommendations"]
    values = np.random.default_rng(0).normal(size=len(rows))
    return pd.DataFrame({"firm": rows.permno, "date": rows.anndats, "surprise": values, "marker": "amc"})


def stock_months(column):
    months = pd.date_range("2000-01-31", periods=24, freq="ME", name="date")
    return noise(range(10), months).melt(var_name="permno", value_name=column, ignore_index=False).to_csv


def raw(path):
    assert CliRunner().invoke(main, ["wrds", "simulate", path, "--firms", "30", "--from", "2010"]).exit_code == 0


def csv(make):
    return lambda path: make().to_csv(path, index=False)


FILES = {
    **dict.fromkeys(["firms.csv", "funda.csv", "mine.csv"], csv(firms)),
    "eps.csv": csv(announcements),
    "backtest.csv": csv(backtest),
    "ibes.dta": ibes,
    "inflation.xlsx": inflation,
    "quarterly.csv": quarterly,
    "outlook.csv": noise(
        ["cpi", "nowcast", "next", "after"], pd.period_range("2000Q1", "2009Q4", name="quarter", freq="Q")
    ).to_csv,
    "dsf.csv": csv(lambda: market()["returns"]),
    "recddet.csv": csv(lambda: market()["recommendations"]),
    "cases.csv": csv(lambda: market()["cases"]),
    "links.csv": csv(lambda: market()["links"]),
    "events.csv": csv(lambda: market()["recommendations"].head(200).rename(columns={"ireccd": "kind"})),
    "surprises.csv": csv(surprises),
    "factors.csv": lambda path: noise(["Mkt-RF", "SMB", "RF"], pd.Index(market()["returns"].date)).to_csv(path),
    "raw": raw,
    "scores.csv": stock_months("score"),
    "msf.csv": stock_months("ret"),
    "F-F_Research_Data_Factors.csv": noise(["Mkt-RF", "RF"], pd.period_range("2000", periods=24, freq="M")).to_csv,
    "downloads": lambda path: Path(path).symlink_to(real_data("spf").parent),
}
