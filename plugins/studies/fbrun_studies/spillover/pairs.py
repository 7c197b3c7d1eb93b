"""Which recommendations fall around which case."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun.calendar import MONTHLY
from fbrun.formatting import count

_MOST_PAIRS = 50_000_000


@dataclass(frozen=True)
class Sample:
    recommendations: pd.DataFrame  # estimid, permno, date, side and car
    cases: pd.DataFrame  # case, date, type and any group, with a row for each estimid that is linked to it
    months: int

    def in_words(self) -> dict[str, str]:
        advice, dates = self.recommendations, self.cases.date
        return {
            "Cases": f"{self.cases.case.nunique():,}, from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}",
            "Advice": f"{len(advice):,} buys and sells of {count(advice.permno.nunique(), 'stock')}, by "
            f"{count(advice.estimid.nunique(), 'brokerage')}",
            "Compared": f"the {count(self.months, 'month')} before each case, and as long after it",
        }

    def treated(self, years: int = 0) -> pd.DataFrame:
        """Each case's own brokerage's recommendations, around its date moved by so many years."""
        return self._around(self.cases.assign(date=self.cases.date + pd.DateOffset(years=years)), "estimid")

    def controls(self, years: int = 0) -> pd.DataFrame:
        """Other brokerages' recommendations on the same stocks."""
        stocks = self.treated(years).drop_duplicates(["case", "permno"])
        wanted = stocks[["case", "type", "group", "permno"]].assign(date=stocks.case_date)
        pairs = self._around(wanted, "permno")
        accused = pd.MultiIndex.from_frame(self.cases[["case", "estimid"]])
        return pairs[~pd.MultiIndex.from_frame(pairs[["case", "estimid"]]).isin(accused)]

    def _around(self, cases: pd.DataFrame, key: str) -> pd.DataFrame:
        """Each case paired with the recommendations that share its `key`. The case's own day counts as after."""
        recommendations = self.recommendations.sort_values([key, "date"], ignore_index=True)

        def position(keys: pd.Series, dates: pd.Series) -> np.ndarray:
            """One number that sorts as the key and then the date do."""
            return np.asarray(keys.to_numpy(np.int64) * 1_000_000 + dates.to_numpy("datetime64[D]").astype(np.int64))

        span = pd.DateOffset(months=self.months)
        positions = position(recommendations[key], recommendations.date)
        starts = np.searchsorted(positions, position(cases[key], cases.date - span))
        stops = np.searchsorted(positions, position(cases[key], cases.date + span))
        counts = stops - starts
        if counts.sum() > _MOST_PAIRS:
            raise InputError(f"The cases meet over {_MOST_PAIRS:,} recommendations. Use fewer cases, or fewer months.")
        # Each case's range from its start to its stop, one after another.
        rows = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        repeated = cases[["case", "type", "group", "date"]].iloc[np.repeat(np.arange(len(cases)), counts)]
        repeated = repeated.rename(columns={"date": "case_date"}).reset_index(drop=True)
        pairs: pd.DataFrame = recommendations.iloc[rows].reset_index(drop=True).join(repeated)
        return pairs.assign(before=(pairs.date < pairs.case_date).astype(float), month=MONTHLY.period_of(pairs.date))
