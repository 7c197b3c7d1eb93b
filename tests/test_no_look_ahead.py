"""Nothing dated after a forecast can move it, and neither can the order of the file or the number of workers."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.config.catalog import Catalog
from fbrun_sources import Simulated
from support import HISTORY, history

EVERY_FORECASTER = [
    name
    for name, entry in Catalog.installed().entries["forecaster"].items()
    if entry.device == "cpu" and not entry.obstacle
]
QUICK = {f"{name}.n_estimators": 8 for name in ("gbm", "rf", "sklearn_gbm", "sklearn_rf")}
QUICK |= {"mlp.epochs": 4, "mlp.ensemble": 2, "mlp.dropout": 0.1, "mlp.batch_size": 32, "elastic_net.alpha": "auto"}
ROLES = dict.fromkeys(["assets", "dividends", "accruals", "total_accruals", "book"], "signal")  # of hvz, ep and ri
QUICK |= {"ep.per": None, "ri.per": None, "ar.min_observations": 2}
DATE = pd.Timestamp("2006-02-20")  # in the middle of a refit group


def forecasts(frame, forecasters=EVERY_FORECASTER, until=None, jobs=1, **settings):
    settings["columns"] = ROLES | settings.get("columns", {})
    results = fbrun.run(
        frame, forecasters=forecasters, tests="mz", horizons=[1, 2], options=QUICK, jobs=jobs, **settings
    )
    assert not results.failures
    rows = results.forecasts if until is None else results.forecasts[results.forecasts.origin <= until]
    assert set(rows.forecaster) == set(forecasters)
    return rows.drop(columns="actual").reset_index(drop=True)


def assert_identical(left, right):
    pd.testing.assert_frame_equal(left, right, check_exact=True)


def scrambled(frame, rows, columns):
    random, frame = np.random.default_rng(0), frame.copy()
    noise = random.standard_cauchy((rows.sum(), len(columns))) * 1e3
    frame.loc[rows, columns] = np.where(random.random(noise.shape) < 0.2, np.nan, noise)
    return frame


@pytest.mark.parametrize(
    "settings", [{}, {"window": "4y", "refit": "1q", "winsorize": 0.02}, {"window": "30m", "window_by": "known_at"}]
)
def test_a_historys_future_changes_nothing(settings):
    frame = history(holes=0.15)
    frame.loc[frame.fyend < "2003", "assets"] = np.nan  # a predictor that starts late
    settings = HISTORY | settings | {"known_at": "filed", "until": DATE}
    future = frame.filed > DATE
    original = forecasts(frame, **settings)
    assert_identical(forecasts(frame[~future], **settings), original)
    assert_identical(forecasts(scrambled(frame, future, ["eps", "signal", "assets", "rd"]), **settings), original)


def test_a_forecast_tables_future_changes_nothing():
    table, dataset = Simulated(firms=25, origins="monthly").load(fbrun.Inputs())
    table = table[table.origin.between("2001", "2008")]
    settings = dataset.model_dump(exclude={"horizon_column"}) | {"window": "3y", "refit": "1q", "until": DATE}
    names = [*EVERY_FORECASTER, "analysts"]
    original = forecasts(table, names, **settings)

    unknown = ~(table.announced <= DATE)
    as_it_stood = table.assign(actual=table.actual.mask(unknown), announced=table.announced.mask(unknown))
    assert_identical(forecasts(as_it_stood[table.origin <= DATE], names, **settings), original)
    future = table.origin > DATE
    changed = table.assign(actual=table.actual.mask(unknown, 1e3 - 50 * table.actual))
    changed.loc[future, ["eps", "signal", "price", "analysts"]] *= -1e3
    assert_identical(forecasts(changed, names, **settings), original)


def test_row_order_column_order_and_jobs_change_nothing():
    frame = history(holes=0.15)
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    original = forecasts(frame, known_at="filed", **HISTORY)
    assert_identical(forecasts(shuffled, known_at="filed", **HISTORY), original)
    assert_identical(forecasts(frame, known_at="filed", jobs=2, **HISTORY), original)


def test_the_seed_matters_only_to_random_models():
    first, second = (forecasts(history(), ["ridge", "rf"], seed=seed, **HISTORY) for seed in (0, 1))
    assert (first.forecast == second.forecast).groupby(first.forecaster).mean().to_dict() == {"ridge": 1, "rf": 0}


class Checks(fbrun.Forecaster):
    def forecast(self, window):
        X, y = fbrun.Block.rows(window.blocks)
        assert sorted(zip(y, map(tuple, X), strict=True)) == sorted(
            zip(window.y_train, map(tuple, window.X_train), strict=True)
        )
        assert window.anchor.cutoff.year == window.cutoff.year and window.anchor.cutoff <= window.cutoff
        return window.predict.last_outcome


@pytest.mark.parametrize("settings", [{}, {"window": "40m", "winsorize": 0.02}])
def test_blocks_hold_the_training_rows_and_no_others(settings):
    frame = history(holes=0.15)
    assert not fbrun.run(
        frame, forecasters=Checks(), tests="mz", known_at="filed", jobs=1, **HISTORY, **settings
    ).failures


def test_the_future_changes_nothing_with_more_predictors_than_rows():
    frame = history(firms=12)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), 200))).add_prefix("x")
    frame, settings = frame.join(noise), HISTORY | {"known_at": "filed", "until": DATE, "min_train": 10}
    future, names = frame.filed > DATE, ["ridge", "ols"]
    original = forecasts(frame, names, **settings)
    assert_identical(forecasts(frame[~future], names, **settings), original)
    assert_identical(forecasts(scrambled(frame, future, ["eps", *noise]), names, **settings), original)
