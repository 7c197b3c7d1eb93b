import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import LEVEL, Chart, EfficiencyTest, Estimate, InputError, Inputs, Needs, NotApplicable, Panel, Sample
from fbrun.formatting import amount, label
from fbrun_events import File
from fbrun_valuation.portfolios import dated, exhibits
from fbrun_valuation.portfolios.alphas import alpha
from fbrun_valuation.portfolios.factors import Factors, Unit
from fbrun_valuation.portfolios.held import Schedule, follow_held
from fbrun_valuation.portfolios.realized import follow_realized, realized_returns
from fbrun_valuation.portfolios.sorting import SPAN_DAYS, Performance, Span, usual_gap
from fbrun_valuation.portfolios.stock_returns import StockReturns

_SPEC = "percent"  # the unit of every estimate: in decimals, a table would round most of a monthly return away
_SIZE = "market_equity"
_SOURCE_TABLE = "returns"


@dataclass
class _Read:
    """What a run has read for the test, and the portfolios of each whole sample."""

    market: StockReturns | None = None
    factors: Factors | None = None
    followed: dict[tuple[str, int], Performance] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Portfolios(EfficiencyTest):
    """Later returns of portfolios sorted on a signal: equal- and value-weighted, top less bottom, and alphas.

    Every forecast is sorted, whether or not its outcome or its return is known. Returns come from `returns` or
    `realized`; failing those, from the source, or else from the column return_1. Estimates are in percent.

    Parameters
    ----------
    signal : str
        A column, a variable, a forecaster, or a formula of them, such as `(analysts - rf) / price`.
    quantiles : int
        The number of portfolios.
    weight : str, optional
        The column or formula for value weights. By default market_equity, if the data has it.
    returns : Path or DataFrame, optional
        Daily, weekly or monthly returns: a column for each entity, or a row for each entity and date.
    return_columns : (str, str, str), optional
        The security, date and return columns of a long table, if their names are unusual.
    rebalance : str, optional
        Portfolios are formed at the end of each such span. By default a month, or less if origins are more frequent.
        With a realized column, the origins in one span are sorted together, and by default only equal origins are.
    max_age : str, optional
        How long a signal stands, unless a newer row replaces it. By default, the usual time between origins.
    hold : int
        For how many formations a portfolio is held. A period's return is the mean over those that are open.
    skip : int, optional
        How many periods of returns to wait after a formation. By default 1 for daily returns, and otherwise 0.
    realized : str, optional
        A realized column with each row's return from its origin.
    span : str, optional
        How long that return runs, such as 1m. It is known for return_1 to return_5, which run that many years.
    percent : bool
        Whether the stocks' returns are in percent.
    factors : Path or DataFrame, optional
        Daily, weekly or monthly factors, such as Kenneth French's files as he publishes them.
    factor_columns : tuple of str
        The factors to use. By default all but RF, the risk-free rate.
    factor_unit : {"percent", "decimal"}, optional
        Needed only if the factors' size fits both.
    lags : int, optional
        If given, the standard errors are plain Newey-West, with this many lags.
    """

    signal: str | None = None
    quantiles: Annotated[int, Field(ge=2, le=100)] = 5
    weight: str | None = None
    returns: File | None = None
    return_columns: tuple[str, str, str] | None = None
    rebalance: Span | None = None
    max_age: Span | None = None
    hold: Annotated[int, Field(ge=1, le=260)] = 1
    skip: Annotated[int, Field(ge=0, le=260)] | None = None
    realized: str | None = None
    span: Span | None = None
    percent: bool = False
    factors: File | None = None
    factor_columns: tuple[str, ...] = ()
    factor_unit: Unit | None = None
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    _read: _Read = field(default_factory=_Read, init=False, repr=False, compare=False)

    question = "Does the signal predict returns? They are in percent."
    heading = "Portfolio returns"

    def __post_init__(self) -> None:
        if self.returns is not None and self.realized:
            raise ValueError("give returns or realized, not both.")
        if self.return_columns and self.returns is None:
            raise ValueError("return_columns names the columns of the file in returns. Give that too.")
        if self.factors is None and (self.factor_columns or self.factor_unit):
            raise ValueError("factor_columns and factor_unit need a file. Give it in factors.")

    def needs(self) -> Needs:
        return Needs(signals=list(filter(None, [self.signal, self.weight])), outcome=False, all_origins=True)

    def with_inputs(self, inputs: Inputs, panel: Panel) -> Self:
        read = _Read()
        if not panel.calendar.has_dates and (self.returns is not None or self.factors is not None):
            raise InputError("Integer time has no dates to match returns or factors by. Use portfolios.realized alone.")
        if self.returns is not None:
            read.market = StockReturns.read(inputs, self.returns, panel, self.return_columns, self.percent)
        elif self.signal and not self.realized and _SOURCE_TABLE in inputs.tables:
            table = inputs.table(_SOURCE_TABLE)  # its own files are in the manifest
            read.market = StockReturns.read(replace(inputs, files={}), table, panel, None, percent=False)
        if self.factors is not None:
            read.factors = Factors.read(inputs, self.factors, self.factor_columns, self.factor_unit)
        test = copy(self)
        object.__setattr__(test, "_read", read)
        return test

    def check(self, panel: Panel) -> None:
        market, factors = self._read.market, self._read.factors
        if market is None:
            if self.max_age or self.hold > 1 or self.skip is not None:
                raise InputError("max_age, hold and skip need a table of returns. Give it in portfolios.returns.")
            if self.realized:
                panel.table.find(panel.dataset.columns.get(self.realized, self.realized))
                panel.realized(self.realized)
            self._realized_span()
        elif self.span:
            raise InputError("portfolios.span is for a realized column. With a table of returns, see portfolios.hold.")
        elif factors and factors.length not in (market.length, dated.DAILY):
            ours, theirs = dated.ADJECTIVES[market.length], dated.ADJECTIVES[factors.length]
            raise InputError(f"The returns are {ours}, and {factors.name} is {theirs}. Give {ours} factors.")

    def run(self, sample: Sample) -> Iterator[Estimate]:
        performance = self._follow(sample)
        if "group" not in sample.rows:
            self._read.followed[sample.forecaster, sample.horizon] = performance
        for weighting in performance.returns:
            yield from self._means(performance, weighting)
            if self._read.factors:
                try:
                    yield from self._alphas(performance, weighting, self._read.factors)
                except NotApplicable as reason:
                    yield Estimate(spec=_SPEC, term=f"{weighting}_alpha", status="not_applicable", note=str(reason))

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        return exhibits.figure(estimates, str(self.signal), self.quantiles)

    def files(self, samples: Sequence[Sample]) -> dict[str, pd.DataFrame]:
        followed = [(sample, self._read.followed[sample.forecaster, sample.horizon]) for sample in samples]
        tables = {"portfolio_returns.csv": exhibits.returns_table, "portfolio_members.parquet": exhibits.members_table}
        return {
            name: pd.concat([table(*each) for each in followed], ignore_index=True) for name, table in tables.items()
        }

    def _follow(self, sample: Sample) -> Performance:
        panel, market = sample.panel, self._read.market
        if not self.signal:
            raise NotApplicable("No signal to sort on. Name one with --set portfolios.signal=FORMULA.")
        if market is None and not panel.has(self._realized_column):
            raise NotApplicable("There are no returns. Give a file in portfolios.returns, or a column in realized.")
        stage = ", ".join([sample.stage, *map(str, sample.rows.get("group", [])[:1]), f"sorted on {self.signal}"])
        stocks = self._stocks(sample, stage, self.signal)
        gap = usual_gap(panel, sample.horizon)
        if market is None:
            span = self._realized_span()
            panel.ledger.note(
                f"Portfolios earn {self._realized_column}, over {span} from each origin. The sorts of each "
                f"{gap} are pooled."
            )
            return follow_realized(sample, stage, stocks, self.quantiles, span, gap, together=self.rebalance)

        days = np.clip(SPAN_DAYS[gap], SPAN_DAYS[market.length], SPAN_DAYS[dated.MONTHS])
        schedule = Schedule(
            rebalance=self.rebalance or next(span for span in SPAN_DAYS if SPAN_DAYS[span] == days),
            max_age=self.max_age or gap,
            hold=self.hold,
            # News often comes after the close, and would then be in the next day's return.
            skip=int(market.length == dated.DAILY) if self.skip is None else self.skip,
        )
        wait = f", after a wait of {schedule.skip}" if schedule.skip else ""
        panel.ledger.note(
            f"Portfolios are formed every {schedule.rebalance}, on signals up to {schedule.max_age} old. They earn the "
            f"{dated.ADJECTIVES[market.length]} returns that follow{wait}."
        )
        return follow_held(sample, stage, stocks, self.quantiles, market, schedule)

    def _stocks(self, sample: Sample, stage: str, signal: str) -> pd.DataFrame:
        """A row for each entity and origin that has a signal."""
        panel, ledger = sample.panel, sample.panel.ledger
        entities = sample.rows.entity.cat.codes.astype(np.int64)
        stocks = pd.DataFrame({"entity": entities, "origin": sample.rows.origin, "signal": sample.numbers(signal)})
        if self.weight or panel.has(_SIZE):
            weights = sample.numbers(self.weight or _SIZE)
            stocks["weight"] = weights.where(weights > 0)
        else:
            ledger.note(f"Value weights need the column {_SIZE}, or another named in portfolios.weight.")
        if self._read.market is None:
            stocks["gain"] = realized_returns(sample, self._realized_column, self.percent)
        ledger.start(stage, "forecasts", len(stocks))
        stocks = ledger.keep(stocks, stocks.signal.notna(), stage, "no signal")
        if stocks.empty:
            raise NotApplicable(f"No row has a value of {signal}.")
        if stocks.duplicated(["entity", "origin"]).any():
            rows, stocks = len(stocks), stocks.groupby(["origin", "entity"]).mean().reset_index()
            ledger.lose(stage, "averaged with another of the same entity and origin", rows - len(stocks), len(stocks))
        return stocks

    @property
    def _realized_column(self) -> str:
        return self.realized or "return_1"

    def _realized_span(self) -> str:
        years = re.fullmatch(r"return_([1-5])", self._realized_column)
        if self.span:
            return self.span
        if years:
            return f"{years[1]}y"
        raise InputError(f"Say how long the returns in {self.realized} run, as in --set portfolios.span=1m.")

    def _means(self, performance: Performance, weighting: str) -> Iterator[Estimate]:
        returns = 100 * performance.returns[weighting]
        for portfolio in range(1, self.quantiles + 1):
            mean, _ = alpha(returns[portfolio], None, performance.overlap, self.lags)
            mean = mean.untested() if mean.status == "ok" else mean
            n = int(performance.counts[weighting].get(portfolio, 0))
            yield replace(mean, spec=_SPEC, term=f"{weighting}_{portfolio}", n=n)
        spread = returns[self.quantiles] - returns[1]
        mean, _ = alpha(spread, None, performance.overlap, self.lags)
        yield replace(
            self._of_the_spread(mean, performance, weighting, "the top or the bottom portfolio has no return"),
            term=f"{weighting}_spread",
            hypothesis="the top and bottom portfolios earn the same",
            details=exhibits.drawn(returns, spread, performance.dates),
        ).judged("returns fall with the signal", "returns rise with the signal")

    def _alphas(self, performance: Performance, weighting: str, factors: Factors) -> Iterator[Estimate]:
        returns = 100 * performance.returns[weighting]
        values, risk_free = factors.over(performance.windows)
        values, risk_free = 100 * values, 100 * risk_free
        result, slopes = alpha(returns[self.quantiles] - returns[1], values, performance.overlap, self.lags)
        result = self._of_the_spread(result, performance, weighting, "there is no spread, or no factor")
        result = replace(result, term=f"{weighting}_alpha", hypothesis="the spread's alpha is 0")
        yield result.judged("alphas fall with the signal", "alphas rise with the signal")
        for name, slope in slopes.items():
            yield Estimate(spec=_SPEC, term=f"{weighting}_beta_{name}", headline=False, estimate=slope, n=result.n)
        if factors.risk_free is not None:
            for portfolio in range(1, self.quantiles + 1):
                result, _ = alpha(returns[portfolio] - risk_free, values, performance.overlap, self.lags)
                yield replace(
                    result,
                    spec=_SPEC,
                    term=f"{weighting}_alpha_{portfolio}",
                    headline=False,
                    hypothesis="the portfolio's alpha is 0",
                    n=int(performance.counts[weighting].get(portfolio, 0)),
                )

    def _of_the_spread(self, result: Estimate, performance: Performance, weighting: str, why_lost: str) -> Estimate:
        counts = performance.counts[weighting]
        total = len(performance.dates)
        lost = total - (result.n_clusters or total)
        note = f"Left out {lost:,} of {total:,} periods, in which {why_lost}." if lost else ""
        n = int(counts.get(1, 0) + counts.get(self.quantiles, 0))
        return replace(result, spec=_SPEC, n=n, note=f"{result.note} {note}".strip())

    def term_label(self, term: str) -> str:
        weighting, _, what = term.partition("_")
        if what.isdigit():
            return label(term, f"{weighting}-weighted portfolio {what}")
        wording = {"spread": "return of top less bottom", "alpha": "alpha of top less bottom"}
        return label(term, f"{weighting}-weighted {wording.get(what, what.replace('_', ' '))}" if what else None)

    def table_note(self) -> str:
        return (
            f"Returns are in percent, for {self.quantiles} portfolios sorted on {label(str(self.signal))}, from "
            "the lowest."
        )

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return f"the {self.term_label(row.term)} was not significant"
        return f"{row.verdict}: the {self.term_label(row.term)} was {amount(row.estimate)}%"
