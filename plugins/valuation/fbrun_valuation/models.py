"""Five ways from earnings forecasts to the rate that gives the price, as in Hou, van Dijk and Zhang (2012)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Floats, InputError, MissingColumn, Table
from fbrun_valuation.roots import sole_roots
from fbrun_valuation.units import check_columns

MODELS = ("gordon", "gls", "ct", "mpeg", "oj")
MODEL_LABELS = {"gordon": "Gordon", "gls": "GLS", "ct": "CT", "mpeg": "MPEG", "oj": "OJ", "composite": "composite"}
COMPOSITE = "composite"
FORECASTS = ("e1", "e2", "e3", "e4", "e5")
_INPUTS = ("market_equity", *FORECASTS, "book", "industry_roe", "growth", "payout", "dividends", "earnings", "assets")
REASONS = (
    "",
    "no price",
    "no forecast",
    "no book value",
    "no payout ratio",
    "no industry ROE",
    "no growth rate",
    "negative book value",
    "earnings not positive",
    "earnings falling",
    "negative radicand",
    "no root",
    "several roots",
    "no model gave a rate",
)
_GLS_YEARS = 12
_NORMAL_RETURN_ON_ASSETS = 0.06
_ROWS_AT_ONCE = 25_000  # which keeps the work in the processor's cache
_Obstacles = list[tuple[str, Any]]  # reasons with masks of their rows; a row is given the first that applies


@dataclass(frozen=True, kw_only=True)
class Valuation:
    """The conventions of five valuation models: Gordon, GLS, CT, MPEG and OJ. `rates` applies them to a table.

    Parameters
    ----------
    gordon_years : int
        In the Gordon model, the year whose earnings become a perpetuity. Earlier years pay dividends.
    gls_explicit_years : int
        In GLS, the years that are forecast before the return on equity fades to the industry's.
    max_payout : float
        The highest payout ratio. Without it, a firm with earnings near 0 would pay out many times its book value.
    highest : float
        Rates are sought between 0 and this.
    check_units : bool
        Whether to refuse amounts whose size beside market equity shows that they are in another unit.
    """

    gordon_years: Annotated[int, Field(ge=1, le=5)] = 1
    gls_explicit_years: Annotated[int, Field(ge=1, le=5)] = 3
    max_payout: Annotated[float, Field(gt=0)] = 1.0
    highest: Annotated[float, Field(gt=0, le=10)] = 1.0
    check_units: bool = True

    def rates(self, firms: pd.DataFrame) -> pd.DataFrame:
        """Each row's implied cost of capital, by each model.

        Parameters
        ----------
        firms : DataFrame
            It needs market_equity and e1, the forecast for the next year. Some models also need e2 to e5, book,
            industry_roe, growth, and payout or else dividends, earnings and assets. Amounts are all in one unit,
            and rates are decimals.

        Returns
        -------
        DataFrame
            On the same index: gordon, gls, ct, mpeg and oj; `composite`, their mean; `models`, how many gave a
            rate; and the reason for each missing rate, such as `gls_reason`.

        Raises
        ------
        InputError
            If a needed column is absent, a rate looks like a percentage, or the amounts seem to differ in unit.
        """
        rates, reasons = self._solve_in_blocks(self._columns(firms), len(firms))
        counts = np.sum(reasons == 0, axis=0)
        table: dict[str, Any] = dict(zip(MODELS, rates, strict=True))
        table[COMPOSITE] = np.nansum(rates, axis=0) / np.where(counts > 0, counts, np.nan)
        table["models"] = counts
        codes = dict(zip(MODELS, reasons, strict=True))
        codes[COMPOSITE] = np.where(counts > 0, 0, REASONS.index("no model gave a rate"))
        for name in codes:
            table[f"{name}_reason"] = pd.Categorical.from_codes(codes[name], pd.Index(REASONS))
        return pd.DataFrame(table, firms.index)

    def _columns(self, firms: pd.DataFrame) -> dict[str, Floats]:
        for name in ("market_equity", "e1"):
            if name not in firms:
                raise MissingColumn(f"The table has no column '{name}'. Valuation.rates says which it needs.")
        table = Table.of(firms, "the table")
        columns = {name: table.numbers(name) for name in _INPUTS if name in firms}
        for name in columns.keys() & {"payout", "growth", "industry_roe"}:
            refuse_percentages(name, columns[name])
        if self.check_units:
            check_columns(columns, FORECASTS)
        return columns

    def _solve_in_blocks(self, columns: dict[str, Floats], count: int) -> tuple[Floats, np.ndarray]:
        """The rates and the codes of their reasons, with a row for each model."""
        rates = []
        reasons = []
        for start in range(0, max(count, 1), _ROWS_AT_ONCE):  # an empty table is one empty block
            stop = min(start + _ROWS_AT_ONCE, count)
            block = dict.fromkeys(_INPUTS, np.full(stop - start, np.nan))
            block |= {name: values[start:stop] for name, values in columns.items()}
            block_rates, block_reasons = self._solve(_Firms(block, self.max_payout))
            rates.append(block_rates)
            reasons.append(block_reasons)
        return np.hstack(rates), np.hstack(reasons)

    @np.errstate(all="ignore")  # a row that cannot be valued gets a reason instead
    def _solve(self, firms: "_Firms") -> tuple[Floats, np.ndarray]:
        models: Sequence[Callable[[_Firms], tuple[Floats, _Obstacles]]] = self._gordon, self._gls, self._ct, _mpeg, _oj
        rates = np.empty((len(models), len(firms.price)))
        reasons = np.zeros((len(models), len(firms.price)), np.int8)
        for row, model in enumerate(models):
            rate, obstacles = model(firms)
            obstacles = [
                ("no price", np.isnan(firms.price)),
                *obstacles,
                ("no root", ~((rate > 0) & (rate <= self.highest))),
            ]
            for reason, applies in reversed(obstacles):
                reasons[row, applies] = REASONS.index(reason)
            rates[row] = np.where(reasons[row], np.nan, rate)
        return rates, reasons

    def _gordon(self, firms: "_Firms") -> tuple[Floats, _Obstacles]:
        """Dividends until the last year, whose earnings are then paid out for ever."""
        earnings = firms.earnings[: self.gordon_years]
        obstacles = [
            *firms.lacking(len(earnings), payout=len(earnings) > 1),
            ("earnings not positive", earnings[-1] <= 0),
        ]
        if len(earnings) == 1:
            return earnings[0], obstacles
        return self._perpetuity(firms.payout * earnings[:-1], earnings[-1], obstacles)

    def _gls(self, firms: "_Firms") -> tuple[Floats, _Obstacles]:
        """Gebhardt, Lee and Swaminathan. With clean surplus, their residual incomes sum to this dividend form."""
        explicit = self.gls_explicit_years
        earnings, books = np.empty((2, _GLS_YEARS, len(firms.price)))
        earnings[:explicit] = firms.earnings[:explicit]
        books[:explicit] = firms.books[:explicit]
        last_roe = earnings[explicit - 1] / books[explicit - 1]
        for year in range(explicit, _GLS_YEARS):
            books[year] = books[year - 1] + (1 - firms.payout) * earnings[year - 1]
            faded = (year + 1 - explicit) / (_GLS_YEARS - explicit)
            earnings[year] = books[year] * (last_roe + faded * (firms.industry_roe - last_roe))
        obstacles = [
            *firms.lacking(explicit, book=True),
            ("no industry ROE", np.isnan(firms.industry_roe)),
            ("negative book value", (books <= 0).any(axis=0)),
        ]
        return self._perpetuity(firms.payout * earnings[:-1], earnings[-1], obstacles)

    def _perpetuity(self, dividends: Floats, last: Floats, obstacles: _Obstacles) -> tuple[Floats, _Obstacles]:
        """1 = sum of dividends v^k + last v^T / (1 - v), for v = 1 / (1 + rate), multiplied by 1 - v."""
        flows = np.vstack([np.full(len(last), -1.0), dividends, last])
        flows[1:] -= flows[:-1].copy()
        return self._root(flows, np.zeros(len(last)), obstacles)

    def _ct(self, firms: "_Firms") -> tuple[Floats, _Obstacles]:
        """Claus and Thomas, in the dividend form too, multiplied by 1 - (1 + g) v:

        1 = sum of dividends v^k + B5 v^5 + (E5 - rate B4) (1 + g) v^6 / (1 - (1 + g) v),   with rate v = 1 - v
        """
        books = firms.books
        factor = 1 + firms.growth
        flows = np.vstack([np.full(len(factor), -1.0), firms.payout * firms.earnings, np.zeros(len(factor))])
        flows[5] += books[5]
        flows[1:] -= factor * flows[:-1]
        flows[5] -= factor * books[4]
        flows[6] += factor * (firms.earnings[4] + books[4])
        obstacles = [*firms.lacking(5, book=True, growth=True), ("negative book value", (books[:5] <= 0).any(axis=0))]
        return self._root(flows, np.fmax(firms.growth, 0), obstacles)

    def _root(self, flows: Floats, lowest: Floats, obstacles: _Obstacles) -> tuple[Floats, _Obstacles]:
        # Just above the pole, where a firm whose last flow is 0 would have a false root.
        roots, counts = sole_roots(flows, lowest + 1e-10, self.highest)
        return roots, [*obstacles, ("several roots", counts > 1)]


def refuse_percentages(name: str, values: Floats) -> None:
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes):
        return
    typical = np.median(sizes)
    limit = 5 if name == "payout" else 0.5
    if typical > limit:
        raise InputError(f"{name} is typically {typical:g}, which looks like a percentage. Give it as a decimal.")


class _Firms:
    """Amounts are shares of market equity, so that every price is 1."""

    def __init__(self, given: dict[str, Floats], max_payout: float) -> None:
        self.price = np.where(given["market_equity"] > 0, given["market_equity"], np.nan)
        self.earnings = np.array([given[name] for name in FORECASTS]) / self.price
        self.growth = given["growth"]
        self.industry_roe = given["industry_roe"]
        normal = np.where(given["earnings"] <= 0, _NORMAL_RETURN_ON_ASSETS * given["assets"], given["earnings"])
        ratio = np.where(given["dividends"] == 0, 0, given["dividends"] / np.where(normal > 0, normal, np.nan))
        self.payout = np.where(np.isnan(given["payout"]), ratio, given["payout"]).clip(0, max_payout)
        self.books = np.vstack([given["book"] / self.price, (1 - self.payout) * self.earnings]).cumsum(axis=0)

    def lacking(self, years: int, payout: bool = True, book: bool = False, growth: bool = False) -> _Obstacles:
        """Which rows lack the forecasts for so many years, or another input that a model needs."""
        obstacles: _Obstacles = [("no forecast", np.isnan(self.earnings[:years]).any(axis=0))]
        if book:
            obstacles.append(("no book value", np.isnan(self.books[0])))
        if payout:
            obstacles.append(("no payout ratio", np.isnan(self.payout)))
        if growth:
            obstacles.append(("no growth rate", np.isnan(self.growth)))
        return obstacles


def _mpeg(firms: _Firms) -> tuple[Floats, _Obstacles]:
    """Easton's modified PEG ratio."""
    first, second = firms.earnings[:2]
    dividend = firms.payout * first
    obstacles = [*firms.lacking(2), ("earnings not positive", first <= 0), ("earnings falling", second < first)]
    return (dividend + np.sqrt(dividend**2 + 4 * (second - first))) / 2, obstacles


def _oj(firms: _Firms) -> tuple[Floats, _Obstacles]:
    """Ohlson and Juettner-Nauroth."""
    e1, e2, e3, e4, e5 = firms.earnings
    half = (firms.growth + firms.payout * e1) / 2
    radicand = half**2 + e1 * ((e3 / e2 + e5 / e4) / 2 - 1 - firms.growth)
    negative = ("earnings not positive", (e1 <= 0) | (e2 <= 0) | (e4 <= 0))
    return half + np.sqrt(radicand), [*firms.lacking(5, growth=True), negative, ("negative radicand", radicand < 0)]
