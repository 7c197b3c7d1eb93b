"""The conformance suite, which `fbrun.testing` offers to plugin authors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.spans import BUSINESS, INTEGER, checked_frequency, period_length
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.exhibits import Report
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.groups import Groups
from fbrun.contracts.options import defaults
from fbrun.contracts.sample import Sample
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.contracts.window import Window
from fbrun.data.calendar import label
from fbrun.data.panels.frequency import calendar_of
from fbrun.data.panels.panel import KEY, Panel
from fbrun.runner.api import run
from fbrun.runner.cells import RESULT_KEY, grouped
from fbrun.runner.job import Job, prepare
from fbrun.runner.progress import progress_bars
from fbrun.runner.results import Results
from fbrun.runner.scoring import Scorer
from fbrun.tools.auditing.futures import scrambled
from fbrun.tools.auditing.movement import CLEAN, Trial, differences
from fbrun.walk import estimators
from fbrun.walk.calling import HOW_IT_RUNS
from fbrun.walk.engine import ForecasterFailed

SETTINGS = {"entity": "firm", "time": "period", "outcome": "earnings", "known_at": "filed", "refit": "1q"}
_PREDICTORS = ("age", "assets", "constant", "earnings", "investment", "price", "rd", "signal")
_NAME = "plugin"
_LONG_ROWS = 600  # roughly, in a long sample
_REFITS = 9  # in a long sample
_Case = tuple[pd.DataFrame, dict[str, Any]]  # data, and the settings that read it


def check(plugin: object, data: pd.DataFrame | None = None, **settings: Any) -> None:
    """Raise AssertionError if a forecaster, test or split breaks its contract, and say how.

    A forecaster must not look ahead, nor depend on the order of rows or on the number of workers. A test must give
    well-formed estimates, for a whole sample and for groups. A split must not look ahead.

    By default a forecaster is tried on `example()` and on `example("quarterly")`, where the predictors also include
    `history`. It must apply to at least one, and break no rule on either. A test or split is tried on `example()`.

    Parameters
    ----------
    plugin : Forecaster, EfficiencyTest or SampleSplit
    data : DataFrame
        A plugin that needs other columns than the examples' takes a small frame of its own.
    **settings
        What `fbrun.run` would need for that frame. With no frame, `frequency` chooses `example(frequency)` alone.
    """
    plugin = plugin() if isinstance(plugin, type) else plugin
    frequency = settings.get("frequency")
    case = _example_case(frequency, settings) if data is None else (data, settings)
    if isinstance(plugin, Forecaster) or estimators.is_estimator(plugin):
        cases = {"": case}
        if data is None and frequency is None:
            cases = {"On annual data: ": case, "On quarterly data: ": _example_case("quarterly", settings)}
        faults = _faults_on_all(plugin, cases)
    elif isinstance(plugin, EfficiencyTest):
        faults = list(_test_faults(plugin, *case))
    elif isinstance(plugin, SampleSplit):
        faults = list(_split_faults(plugin, *case))
    else:
        raise InputError(f"check takes a Forecaster, an EfficiencyTest or a SampleSplit, not {plugin!r}.")
    if faults:
        raise AssertionError("\n- ".join([f"{type(plugin).__name__} breaks its contract:", *dict.fromkeys(faults)]))


def example(frequency: str | None = None) -> pd.DataFrame:
    """A simulated history with what real ones have: gaps, missing values, a constant, and dollars beside ratios.

    Parameters
    ----------
    frequency : str, optional
        Any that `--frequency` takes. It gives a longer history of fewer firms: nine years of quarters or months, and
        at least 36 periods of any kind. That has a season, late filers, and a split that the column `share_factor`
        records. By default, 8 years of 70 firms.
    """
    return _short_example() if frequency is None else _long_example(frequency)


def _short_example() -> pd.DataFrame:
    random, firms, years = np.random.default_rng(0), 70, 8
    firm, year = np.indices((firms, years)).reshape(2, -1)
    lags = np.arange(years)[:, None] - np.arange(years)
    state = (random.normal(size=(firms, years)) @ np.tril(0.7 ** np.abs(lags)).T).ravel()
    period = pd.to_datetime(pd.DataFrame({"year": 2009 + year, "month": np.where(firm % 5, 12, 6), "day": 30}))
    frame = pd.DataFrame(
        {
            "firm": [f"F{number}" for number in firm],
            "period": period,
            "filed": period + pd.to_timedelta(random.integers(30, 80, len(firm)), "D"),
            "earnings": 2 + state + 0.3 * random.standard_t(4, len(firm)),
            "signal": np.where(random.random(len(firm)) < 0.1, np.nan, state + random.normal(0, 0.5, len(firm))),
            "assets": 1e10 * random.lognormal(size=len(firm)),
            "price": random.lognormal(3, 0.5, len(firm)),
            "rd": random.lognormal(-3, 1, len(firm)),
            "age": year + firm % 20,
            "constant": 0.1,
            "investment": 0.05 + 0.01 * state,
            "industry": [f"I{number % 3}" for number in firm],
        }
    )
    return frame[random.random(len(frame)) > 0.03]


def _long_example(frequency: str) -> pd.DataFrame:
    try:
        frequency = checked_frequency(frequency)
    except ValueError as error:
        raise InputError(f"There is no frequency '{frequency}': {error}.") from error
    ends, season = _period_ends(frequency)
    periods = len(ends) - 2  # the last two only date late filings
    random, firms = np.random.default_rng(0), max(6, _LONG_ROWS // periods)
    firm, period = np.indices((firms, periods)).reshape(2, -1)
    lags = np.arange(periods)[:, None] - np.arange(periods)
    state = (random.normal(size=(firms, periods)) @ np.tril(0.7 ** np.abs(lags)).T).ravel()
    seasonal = np.cos(2 * np.pi * (period + firm) / season)
    share_factor = np.where((firm % 6 == 1) & (period < 0.7 * periods), 2.0, 1.0)

    # A late filing comes after the next period's, whose history therefore lacks it.
    is_late = (firm % 3 == 2) & (random.random(len(firm)) < 0.1)
    filed = ends[period + 2 * is_late]
    if frequency != INTEGER:
        days = np.diff(ends).min().astype("timedelta64[D]").astype(int)
        filed = filed + (min(days, 150) * random.uniform(0.2, 0.6, len(firm))).astype("timedelta64[D]")
    frame = pd.DataFrame(
        {
            "firm": [f"F{number}" for number in firm],
            "period": ends[period],
            "filed": filed,
            "earnings": share_factor * (4 + seasonal + state + 0.3 * random.standard_t(4, len(firm))),
            "signal": np.where(random.random(len(firm)) < 0.1, np.nan, state + random.normal(0, 0.5, len(firm))),
            "assets": 1e10 * random.lognormal(size=len(firm)),
            "price": share_factor * random.lognormal(3, 0.5, len(firm)),
            "rd": random.lognormal(-3, 1, len(firm)),
            "age": period // season + firm % 20,
            "constant": 0.1,
            "investment": 0.05 + 0.01 * state,
            "industry": [f"I{number % 3}" for number in firm],
            "share_factor": share_factor,
        }
    )
    # A third of the firms are complete and on time, for models that need an unbroken history.
    is_absent = (firm % 3 == 1) & (random.random(len(firm)) < 0.08)
    is_unlisted = (firm == firms - 1) & (period < periods // 2)
    return frame[pd.Series(~is_absent & ~is_unlisted)]


def _period_ends(frequency: str) -> tuple[np.ndarray, int]:
    """The last days of a long sample's periods and of two more, and how many periods make a season."""
    if frequency == INTEGER:
        return np.arange(1, 39), 1
    if frequency == BUSINESS:
        return pd.bdate_range(end="2016-12-30", periods=47).to_numpy("datetime64[s]"), 5
    calendar = calendar_of(period_length(frequency))
    periods = int(np.clip(9 * calendar.season, 36, 260))
    last = calendar.period_ending(np.array(["2017-12-31"], "datetime64[s]"))
    return calendar.last_day(calendar.later(last, np.arange(-periods - 1, 1))), calendar.season


def _example_case(frequency: str | None, settings: dict[str, Any]) -> _Case:
    data = example(frequency)
    if frequency is None:
        return data, {**SETTINGS, "predictors": _PREDICTORS, **settings}
    usual = {
        "frequency": frequency,
        "predictors": ("history", *_PREDICTORS),
        # Each window then has several rows of one firm to predict, and a later one's history holds the others' future.
        "refit": str(data.period.nunique() // _REFITS),
    }
    columns = {"share_factor": "share_factor", **settings.get("columns", {})}
    return data, {**SETTINGS, **usual, **settings, "columns": columns}


def _shuffled(data: pd.DataFrame) -> pd.DataFrame:
    return data.sample(frac=1, random_state=0).iloc[:, ::-1]


def _job(data: pd.DataFrame, forecasters: Any, settings: dict[str, Any], jobs: int = 1) -> Job:
    settings = settings | {"jobs": jobs}
    return prepare(data, forecasters=forecasters, tests=_Count(), splits=_Halves(), **settings)


def _faults_on_all(plugin: object, cases: dict[str, _Case]) -> list[str]:
    """A forecaster's faults on the samples that it applies to; or if there is none, why. Each key prefixes its own."""
    faults = []
    refusals: dict[str, Exception] = {}
    for where, (data, settings) in cases.items():
        try:
            for fault in _forecaster_faults(plugin, data, settings):
                faults.append(where + fault)
        except (InputError, NotApplicable) as refusal:
            refusals[where] = refusal
    if faults or len(refusals) < len(cases):
        return faults
    if all(isinstance(refusal, InputError) for refusal in refusals.values()):
        raise next(iter(refusals.values()))
    faults = [f"{where}It made no forecasts at some horizon. {refusal}" for where, refusal in refusals.items()]
    return [*faults, "If it needs other data, pass a frequency, as in frequency='monthly', or a frame of your own."]


def _forecaster_faults(plugin: object, data: pd.DataFrame, settings: dict[str, Any]) -> Iterator[str]:
    """Raises NotApplicable, after any faults, if it has no forecasts at some horizon."""

    def trial(frame: pd.DataFrame, forecaster: object = plugin, jobs: int = 1) -> Trial:
        return Trial(_job(frame, {_NAME: forecaster}, settings, jobs), progress_bars(shown=False))

    first = trial(data)
    refusals = []
    for horizon in first.job.horizons:
        try:
            first.engine.forecasts(_NAME, horizon)
        except ForecasterFailed as failure:
            yield f"It crashed. {failure}"
            return
        except NotApplicable as refusal:
            refusals.append(refusal)
    if _NAME in first.baseline:
        first.problems.clear()  # the horizons that it does forecast are still checked
        yield from _rule_faults(first, trial, data)
    if refusals:
        raise refusals[0]


def _rule_faults(first: Trial, trial: Callable[..., Trial], data: pd.DataFrame) -> Iterator[str]:
    model = first.engine.models[_NAME]
    declared = [*model.auto, *(model.regularization.options if model.regularization else [])]
    for name in declared:
        if name not in defaults(type(model)):
            yield f"It declares '{name}', which is not an option."
    for _, date, future, compared, moved, _, verdict in first.movements(first.dates()):
        if verdict != CLEAN:
            when = "a date" if pd.isna(date) else label(date)
            yield f"With all after {when} {future}, {moved} of {compared} earlier forecasts moved: {verdict}."
            return

    others = {
        "rows and columns are in another order": trial(_shuffled(data)),
        "it runs in two workers": trial(data, jobs=2),
        "`forecast` is called for each window alone": trial(data, _OneByOne(model)),
    }
    for condition, other in others.items():
        if differences(first.baseline[_NAME], other.baseline.get(_NAME)).max() > first.tolerance(_NAME):
            yield f"Its forecasts differ when {condition}. {other.problems.get(_NAME, '')}".strip()


def _test_faults(plugin: EfficiencyTest, data: pd.DataFrame, settings: dict[str, Any]) -> Iterator[str]:
    def tried_on(frame: pd.DataFrame) -> Results:
        forecasters = {"full": _Shrunk(1), "half": _Shrunk(0.5)}
        if any(part.needs().swaps for part in plugin.parts()):
            forecasters["full"] = _FirstPredictor(1)
        splits = {"whole": _Halves(whole=True), "halves": _Halves()}
        keywords: dict[str, Any] = {"sweep": {"half.weight": [0.5, 0.7, 0.9]}} | settings
        return run(frame, forecasters=forecasters, tests={_NAME: plugin}, splits=splits, **keywords)

    def own_rows(results: Results) -> pd.DataFrame:
        return results.estimates[results.estimates.test == _NAME]  # a sweep brings tests of its own

    try:
        results = tried_on(data)
        rows = own_rows(results)
        if (rows.status == "not_applicable").all():
            raise InputError(f"It does not apply. {rows.note.iloc[0]}")
    except InputError as refusal:
        yield str(refusal)
        return
    yield from (f"It crashed: {note}" for note in rows.note[rows.status == "failed"])
    done, tested = rows[rows.status == "ok"], rows[rows.p_value.notna()]
    are_distinct = not rows.duplicated(RESULT_KEY).any()
    are_finite = np.isfinite(done.estimate.fillna(done.statistic)).all()
    are_inside = not ((done.estimate < done.conf_low) | (done.estimate > done.conf_high)).any()
    rules = {
        "It gave no estimate for a whole sample, or none for groups.": done.split.nunique() == 2,
        "Two estimates have the same key: give each its own term, spec or period.": are_distinct,
        "An estimate is neither a finite number nor a statistic.": are_finite,
        "A p-value is outside 0 to 1.": tested.p_value.between(0, 1).all(),
        "A p-value comes without its hypothesis in words.": (tested.hypothesis != "").all(),
        "An estimate lies outside its interval.": are_inside,
        "A row that does not apply has no note to say why.": (rows.note[rows.status != "ok"] != "").all(),
        "Its results differ when run again on reordered rows.": rows.equals(own_rows(tried_on(_shuffled(data)))),
    }
    yield from (fault for fault, holds in rules.items() if not holds)
    yield from _drawing_faults(results.report)


def _drawing_faults(report: Report) -> Iterator[str]:
    from fbrun.report.drawing import draw  # matplotlib is slow to import

    own = [exhibit for exhibit in report.exhibits if exhibit.title.startswith(f"{_NAME},")]
    for chart in {chart.name: chart for exhibit in own for chart in exhibit.charts}.values():
        try:
            draw(chart, "")
        except Exception as error:
            yield f"Its figure '{chart.name}' cannot be drawn: {type(error).__name__}: {error}"


def _split_faults(plugin: SampleSplit, data: pd.DataFrame, settings: dict[str, Any]) -> Iterator[str]:
    job = _job(data, {_NAME: _Shrunk(1)}, settings)

    def labels(panel: Panel) -> pd.DataFrame:
        engine, horizon = job.engine(panel, progress_bars(shown=False)), job.horizons[0]
        engine.compute([_NAME], horizon)
        sample = Scorer(panel, engine.forecasts, job.plan, [_NAME]).sample(_NAME, horizon, Needs())
        groups = plugin.split(sample.own_copy())
        if groups is not None:
            sample = grouped(sample, groups, _NAME)
            contrasted = {name for weights in groups.contrasts.values() for name in weights}
            unknown = contrasted - set(sample.rows.group.cat.categories)
            if unknown:
                raise ValueError(f"its contrasts name groups that it does not make: {sorted(unknown)}")
        return sample.rows.filter([*KEY, "group", "characteristic"]).astype(object)

    panel = job.data.panel
    try:
        plugin.check(panel)
        before = labels(panel)
        date = pd.Timestamp(before.origin.iloc[len(before) // 2])
        after = labels(scrambled(panel, date, panel.predictors))
    except Exception as error:
        yield f"It {'does not apply' if isinstance(error, NotApplicable) else 'crashed'}: {error}"
        return
    if not before[before.origin <= date].equals(after[after.origin <= date]):
        yield (
            f"With all after {label(date)} scrambled, earlier rows changed group or characteristic: LOOK-AHEAD. "
            "For quantiles as they stood at each origin, use sample.breakpoints."
        )


@dataclass(frozen=True)
class _Shrunk(Forecaster):
    weight: float

    trains = False

    def forecast(self, window: Window) -> ArrayLike:
        return self.weight**window.horizon * window.predict.last_outcome.to_numpy()


class _FirstPredictor(_Shrunk):
    """For a test that asks what a model relies on."""

    trains = True

    def forecast(self, window: Window) -> ArrayLike:
        size = float(np.abs(window.X_train[:, 0]).max()) or 1
        return np.asarray(window.y_train.mean() + window.X_predict[:, 0] / size)


class _OneByOne(Forecaster):
    def __init__(self, model: Forecaster) -> None:
        self.model, self.trains = model, model.trains
        for declared in HOW_IT_RUNS:
            setattr(self, declared, getattr(model, declared))

    def components(self) -> Sequence[str]:
        return self.model.components()

    def inputs(self) -> tuple[str, ...] | None:
        return self.model.inputs()

    def forecast(self, window: Window) -> Any:
        result = self.model.forecast(window)
        values = result.values if isinstance(result, Forecast) else result
        # A run takes from a Series the rows that it wants, and so would accept one about the training rows.
        if isinstance(values, pd.Series) and len(values) > window.n_predict:
            raise ValueError(
                f"it returned {len(values)} values for {window.n_predict} rows. Return one value for each row of "
                "window.predict"
            )
        return result


class _Count(EfficiencyTest):
    def run(self, sample: Sample) -> Iterator[Estimate]:
        yield Estimate(estimate=len(sample.rows))


@dataclass(frozen=True)
class _Halves(SampleSplit):
    whole: bool = False

    def split(self, sample: Sample) -> Groups | None:
        if self.whole:
            return None
        return Groups(pd.Series(np.arange(len(sample.rows)) % 2), sample.rows.forecast.rename("size"))
