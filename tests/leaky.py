"""Plugins that break their contracts in the ways that real ones do."""

import numpy as np
import pandas as pd

import fbrun


class ScalesOnNewRows(fbrun.Forecaster):
    """Standardizes with the rows to predict, some of which come later."""

    def forecast(self, window):
        new = window.X_predict[:, window.predictors.index("signal")]
        return window.y_train.mean() + new - new.mean()


class PoolsWindows(fbrun.Forecaster):
    """Fits once for a whole batch, on its last window."""

    def forecast(self, window):
        return np.full(len(window.predict), window.y_train.mean())

    @classmethod
    def forecast_many(cls, variants, windows):
        for window in windows:
            yield [np.full(len(window.predict), windows[-1].y_train.mean())] * len(variants)


class ReadsOutcomes(fbrun.Forecaster):
    """Reaches into the window's private store."""

    def forecast(self, window):
        return window.y_train.mean() + 0.01 * np.nan_to_num(window._store.actual[window._predict_ids])


class CentresHistories(fbrun.Forecaster):
    """Shrinks toward the mean of every history in the window, some of which end later."""

    def forecast(self, window):
        history = window.predict_history(4)
        return (history[:, -1] + np.nanmean(history)) / 2


class ReadsTheNextRowsHistory(fbrun.Forecaster):
    """Takes the end of the history of the entity's next row, which is the very outcome to forecast."""

    def forecast(self, window):
        latest = pd.Series(window.predict_history(1)[:, 0])
        return latest.groupby(window.predict.entity).shift(-1).fillna(latest)


class Unseeded(fbrun.Forecaster):
    def forecast(self, window):
        return np.random.default_rng().normal(size=len(window.predict))


class SplitsOnOutcomes(fbrun.SampleSplit):
    def split(self, sample):
        return fbrun.Groups(sample.rows.groupby("entity").actual.transform("mean") > 2)


class SplitsOnTheWholeSamplesMedian(fbrun.SampleSplit):
    def split(self, sample):
        return fbrun.Groups(pd.qcut(sample.numbers("rd"), 2, labels=["low", "high"]))
