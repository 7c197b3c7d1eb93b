"""The conformance suite, which `fbrun.testing` offers to plugin authors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.errors import InputError, NotApplicable
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.exhibits import Report
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.groups import Groups
from fbrun.contracts.options import defaults
from fbrun.contracts.sample import Sample
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.contracts.window import Window
from fbrun.data.calendar import label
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

SETTINGS = {"entity": "firm", "time": "period", "outcome": "earnings", "known_at": "filed", "refit": "1q"}
_PREDICTORS = ("age", "assets", "constant", "earnings", "investment", "price", "rd", "signal")
_NAME = "plugin"


def check(plugin: object, data: pd.DataFrame | None = None, **settings: Any) -> None:
    """Raise AssertionError if a forecaster, test or split breaks its contract, and say how.

    A forecaster must not look ahead, nor depend on the order of rows or on the number of workers. A test must give
    well-formed estimates, for a whole sample and for groups. A split must not look ahead.

    Parameters
    ----------
    plugin : Forecaster, EfficiencyTest or SampleSplit
    data : DataFrame
        By default `example()`. A plugin that needs other columns takes a small frame of its own.
    **settings
        What `fbrun.run` would need for that frame.
    """
    plugin = plugin() if isinstance(plugin, type) else plugin
    if data is None:
        data, settings = example(), {**SETTINGS, "predictors": _PREDICTORS, **settings}
    if isinstance(plugin, Forecaster) or estimators.is_estimator(plugin):
        faults = list(_forecaster_faults(plugin, data, settings))
    elif isinstance(plugin, EfficiencyTest):
        faults = list(_test_faults(plugin, data, settings))
    elif isinstance(plugin, SampleSplit):
        faults = list(_split_faults(plugin, data, settings))
    else:
        raise InputError(f"check takes a Forecaster, an EfficiencyTest or a SampleSplit, not {plugin!r}.")
    if faults:
        raise AssertionError("\n- ".join([f"{type(plugin).__name__} breaks its contract:", *dict.fromkeys(faults)]))


def example() -> pd.DataFrame:
    """A simulated history with what real ones have: gaps, missing values, a constant, and dollars beside ratios."""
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


def _shuffled(data: pd.DataFrame) -> pd.DataFrame:
    return data.sample(frac=1, random_state=0).iloc[:, ::-1]


def _job(data: pd.DataFrame, forecasters: Any, settings: dict[str, Any], jobs: int = 1) -> Job:
    settings = settings | {"jobs": jobs}
    return prepare(data, forecasters=forecasters, tests=_Count(), splits=_Halves(), **settings)


def _forecaster_faults(plugin: object, data: pd.DataFrame, settings: dict[str, Any]) -> Iterator[str]:
    def trial(frame: pd.DataFrame, forecaster: object = plugin, jobs: int = 1) -> Trial:
        return Trial(_job(frame, {_NAME: forecaster}, settings, jobs), progress_bars(shown=False))

    first = trial(data)
    if _NAME not in first.baseline or first.problems:
        yield f"It made no forecasts at some horizon. {first.problems[_NAME]}"
        return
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
        return self.model.forecast(window)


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
