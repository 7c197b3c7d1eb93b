"""The model economy on a calendar: fiscal years, announcements, listings and splits.

Amounts per share are per share at listing. The exports restate them as a vendor would have recorded them.
"""

import numpy as np
import pandas as pd

from fbrun.calendar import MONTHLY
from fbrun_sources.economy import MEAN_EARNINGS, PERSISTENCE, simulate_economy
from fbrun_sources.processes import january_of
from fbrun_sources.wrds.simulation import stocks

RATE_SPREAD = 0.04
_COVERED = 0.44  # of firms, by analysts
_SPLITS = (2, 2, 2, 1.5, 3, 0.5)
_SIC_CODES = (1311, 2834, 3674, 4911, 5411, 6020, 6331, 7372)
DAY = np.timedelta64(1, "D")


class Market:
    def __init__(
        self, firms: int, first_year: int, last_year: int, seed: int, rate_spread: float = RATE_SPREAD
    ) -> None:
        self.random = np.random.default_rng(seed)
        self.first_month = int(january_of(first_year))
        self.last_month = int(january_of(last_year)) + 11
        self.end = MONTHLY.last_day([self.last_month])[0]
        years = simulate_economy(firms, first_year - 2, last_year + 1, self.random)
        years["firm"] = pd.factorize(years.firm, sort=True)[0]
        self.years = self._dated(years.sort_values(["firm", "year"], ignore_index=True))
        self.firms = self._listings()
        self.firms["rate"] = stocks.MEAN_RATE + rate_spread * self.random.uniform(-1, 1, len(self.firms))
        self._growth = stocks.Growth(self.years, self.firms.rate.to_numpy(), self.random)
        self.years = self._grown(self.years)
        self.splits = self._splits()

    def _grown(self, years: pd.DataFrame) -> pd.DataFrame:
        years["rate"] = self.firms.rate.to_numpy()[years.firm]
        scale = self._growth.at(years.firm, years.period)
        amounts = {name: years[name] * scale for name in ("size", "eps", "book")}
        years = years.assign(**amounts, scale=scale, price=stocks.value(years) * scale)
        return years.assign(next_eps=years.groupby("firm").eps.shift(-1))

    def prices(self, rows: pd.DataFrame, dates: np.ndarray) -> tuple[pd.Series, pd.Series]:
        """The closing price and the return for each row of `months`. Earnings are paid out when they are announced."""
        first = self.years.drop_duplicates("firm").set_index("firm").loc[rows.firm].set_axis(rows.index)
        known = self.reported(rows.firm, dates)[["period", "rate", "scale", "price", "eps"]].fillna(first)
        scaled = self._growth.at(rows.firm, rows.month) / known.scale
        grown = scaled * (1 + known.rate) ** ((rows.month - known.period) / 12)
        price = known.price * grown
        just_announced = known.period.groupby(rows.firm).diff() > 0
        paid = (known.eps * grown).where(just_announced, 0)
        return price, (price + paid) / price.groupby(rows.firm).shift() - 1

    def _dated(self, years: pd.DataFrame) -> pd.DataFrame:
        random = self.random
        count = years.firm.max() + 1
        rows = len(years)
        usual = np.where(random.random(count) < 0.7, 11, random.choice([2, 5, 8], count))
        # A changed year end makes one fiscal year three months longer.
        steps = pd.Series(np.where(random.random(rows) < 0.005, 3, 0))
        changes = steps.groupby(years.firm).cumsum().clip(upper=3)
        years["period"] = january_of(years.year) + usual[years.firm] + changes
        delay = np.where(random.random(rows) < 0.02, random.integers(150, 300, rows), random.integers(25, 80, rows))
        years["announced"] = MONTHLY.last_day(years.period) + delay * DAY
        return years.assign(next_period=years.groupby("firm").period.shift(-1).fillna(years.period + 12).astype(int))

    def _listings(self) -> pd.DataFrame:
        random = self.random
        lives = self.years.groupby("firm").announced.agg(["min", "max"])
        number = lives.index.to_series()
        count = len(number)
        return pd.DataFrame(
            {
                "permno": 10_000 + number,
                "gvkey": (1000 + number).astype("str").str.zfill(6),
                # Codes that a careless reader takes for a missing value and for a number.
                "ticker": ("T" + number.astype("str")).mask(number == 0, "NA"),
                "cusip": number.astype("str").str.zfill(5) + np.where(number % 2, "E10", "010"),
                "sic": random.choice(_SIC_CODES, count),
                "outstanding": random.lognormal(2.5, 1, count),  # millions of shares at listing
                "is_common": (random.random(count) < 0.97) | (number == 0),
                "is_covered": (random.random(count) < _COVERED) | (number == 0),
                "listed": lives["min"] - 40 * DAY,
                # Some leave the exchange before their last earnings come out.
                "delisted": np.maximum(lives["max"] + random.integers(-30, 300, count) * DAY, lives["min"] + 40 * DAY),
            }
        )

    def _splits(self) -> pd.DataFrame:
        random = self.random
        splits = self.years.loc[random.random(len(self.years)) < 0.05, ["firm", "announced"]]
        splits = splits.assign(
            date=splits.announced + random.integers(-15, 300, len(splits)) * DAY,
            ratio=random.choice(_SPLITS, len(splits)),
        )
        last = np.minimum(self.firms.delisted[splits.firm].to_numpy(), self.end) - 40 * DAY
        splits = splits[splits.date < last].drop_duplicates(["firm", "date"]).sort_values("date")
        dated: pd.DataFrame = splits[["firm", "date", "ratio"]]
        return dated.assign(shares=dated.groupby("firm").ratio.cumprod())

    def shares(self, firms: pd.Series, dates: np.ndarray | pd.Series) -> np.ndarray:
        """How many shares one share at listing has become by each date."""
        return self._last(self.splits, "date", firms, dates).shares.fillna(1).to_numpy()

    def reported(self, firms: pd.Series, dates: np.ndarray | pd.Series) -> pd.DataFrame:
        """The last fiscal year announced."""
        return self._last(self.years, "announced", firms, dates)

    @staticmethod
    def _last(events: pd.DataFrame, on: str, firms: pd.Series, dates: np.ndarray | pd.Series) -> pd.DataFrame:
        asked = pd.DataFrame({"firm": firms.to_numpy(), "asked": np.asarray(dates)}).sort_values("asked")
        matched = pd.merge_asof(asked, events.sort_values(on), left_on="asked", right_on=on, by="firm")
        return matched.set_axis(asked.index).sort_index().set_axis(firms.index)

    def months(self, firms: pd.DataFrame) -> pd.DataFrame:
        """One row for each month in which each of these firms is listed, if only for a day."""
        first = np.maximum(MONTHLY.period_of(firms.listed), self.first_month)
        lengths = np.maximum(np.minimum(MONTHLY.period_of(firms.delisted), self.last_month) - first + 1, 0)
        rows = firms.loc[firms.index.repeat(lengths)].reset_index(names="firm")
        return rows.assign(month=np.repeat(first, lengths) + rows.groupby("firm").cumcount())

    def views(self) -> pd.DataFrame:
        """Analysts' common view at each horizon, on the Thursday before each month's third Friday."""
        rows = self.months(self.firms[self.firms.is_covered])
        first_days = MONTHLY.first_day(rows.month).astype("datetime64[D]")
        third_friday = np.busday_offset(first_days, offsets=2, roll="forward", weekmask="Fri")
        rows["origin"] = (third_friday - DAY).astype("datetime64[s]")
        known = self.reported(rows.firm, rows.origin)
        live = known.eps.notna() & (rows.origin <= rows.delisted)
        rows = rows[live]
        known = known[live]
        prior = PERSISTENCE * known.signal / (1.6 + known.noise**2)
        # The coming year's earnings leak out, with noise, as it passes.
        leaked = ((rows.origin - known.announced).dt.days / 730).clip(upper=0.5)
        rumour = (known.next_eps / known["size"] - MEAN_EARNINGS).fillna(prior) + self.random.normal(0, 0.3, len(rows))
        view = prior + leaked * (rumour - prior)
        rows = rows.assign(
            last_eps=known.eps,
            noise=known.noise,
            last_period=known.period,
            size=known["size"],
            shares=self.shares(rows.firm, rows.origin),
        )
        horizons = [
            rows.assign(
                horizon=horizon,
                period=known.next_period.astype(int) + 12 * (horizon - 1),
                view=known["size"] * (MEAN_EARNINGS + PERSISTENCE ** (horizon - 1) * view),
            )
            for horizon in (1, 2, 3)
        ]
        return pd.concat(horizons).sort_index(kind="stable").reset_index(drop=True)
