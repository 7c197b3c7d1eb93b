"""Realized earnings per share, put on the share basis of the forecast that they are compared with."""

import numpy as np
import pandas as pd

from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.accounts import read_reports
from fbrun_sources.wrds.crsp import Shares
from fbrun_sources.wrds.joins import latest, looked_up
from fbrun_sources.wrds.raw import Raw

_STALE_DAYS = 730


class Earnings:
    """IBES's detail actuals, or else its summary ones. A value is on the basis of the day that it `appeared`."""

    def __init__(self, raw: Raw, shares: Shares) -> None:
        self._raw = raw
        self._shares = shares
        sources = {"actu_epsus": {"pends": "ended", "anndats": "appeared"}}
        if raw.files("actpsumu_epsus"):
            sources["actpsumu_epsus"] = {"fy0edats": "ended", "statpers": "appeared", "fy0a": "value"}
        parts = []
        for name, columns in sources.items():
            rows = raw.read(name).rename(columns=columns)
            rows = rows.assign(period=MONTHLY.period_ending_near(rows.ended.to_numpy()), is_detail=name == "actu_epsus")
            rows = raw.keep(rows, rows.appeared >= rows.ended, name, "dated before its period ended")
            parts.append(raw.unique(rows, ["ticker", "period"], name, first=["appeared"]))
        self._actuals = pd.concat(parts, ignore_index=True)[["ticker", "period", "appeared", "value", "is_detail"]]

    def outcomes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The `actual` of each row's target, and when it was `announced`."""
        best = self._actuals.drop_duplicates(["ticker", "period"])
        reported = looked_up(best, rows.index, ticker=rows.ticker, period=rows.period)
        actual = self._rebased(reported, rows)
        announced = reported.appeared
        unbased = int((reported.value.notna() & actual.isna()).sum())
        if unbased:
            self._raw.inputs.ledger.note(
                f"{unbased:,} rows have no outcome because the share basis on its announcement day is unknown: CRSP "
                "ends before it, or its month has an undated split. CRSP's distributions table dates splits."
            )
        if self._raw.files("fundq"):
            reports = read_reports(self._raw).astype({"gvkey": float})
            report = looked_up(reports, rows.index, gvkey=rows.gvkey.astype(float), period=rows.period)
            # A summary actual appears only at the next monthly summary, so Compustat's date is nearer the truth.
            has_better_date = reported.is_detail.eq(False) & report.rdq.between(report.datadate, announced)
            announced = announced.mask(has_better_date, report.rdq)
        return pd.DataFrame({"actual": actual, "announced": announced})

    def last_public(self, origins: pd.DataFrame) -> pd.Series:
        """The earnings of the latest year announced by each origin, whatever the horizon."""
        events = self._actuals.sort_values(["appeared", "period", "is_detail"])
        # A later year outranks an earlier one, and within a year the detail file outranks the summary.
        rank = 2 * events.period + np.where(events.is_detail, 1, 0)
        events = events[rank == rank.groupby(events.ticker).cummax()]
        return self._rebased(latest(events, origins.ticker, origins.origin, "appeared", _STALE_DAYS), origins)

    def _rebased(self, actuals: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
        return actuals.value * (rows.share_factor / self._shares.at(rows.permno, actuals.appeared))
