"""Labels as predictors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fbrun
from test_history import QUICK, ROLES, Keeps, filings, windows_of

NAMED = {"predictors": ["leverage", "sector"], **ROLES}


def test_least_squares_on_a_category_is_that_on_its_dummies():
    frame = filings().query("sector != 'new'")
    dummies = pd.get_dummies(frame.sector, dtype=float).drop(columns="bank")
    by_hand = fbrun.run(
        frame.join(dummies), forecasters="ols", **NAMED | {"predictors": ["leverage", *dummies]}, **QUICK
    )
    found = fbrun.run(frame, forecasters="ols", **NAMED, **QUICK)
    assert found.forecasts.forecast.to_numpy() == pytest.approx(by_hand.forecasts.forecast.to_numpy())


def test_a_window_knows_only_the_labels_of_its_own_training_rows():
    windows, _ = windows_of(filings(), **NAMED)
    assert windows[0].predictors == ("leverage", "sector=bank", "sector=oil", "sector=tech")
    assert "sector=new" in windows[-1].predictors
    just_before = [window for window in windows if "sector=new" not in window.predictors][-1]
    assert set(just_before.X_predict[:, 1:].sum(axis=1)) == {0, 1}


def test_a_model_that_takes_categories_gets_codes():
    @dataclass(frozen=True)
    class KeepsCodes(Keeps):
        accepts_categories = True

    window = [each for each in windows_of(filings(), KeepsCodes(), **NAMED)[0] if np.isnan(each.X_predict).any()][-1]
    assert (window.predictors, window.categorical) == (("leverage", "sector"), (1,))
    assert set(window.X_train[:, 1]) == {0, 1, 2}


@pytest.mark.parametrize("model", ["ridge", "gbm", "rf", "lasso", "mlp"])
def test_models_cope_with_a_label_that_appears_within_a_year(model):
    options = {"gbm.n_estimators": 3, "rf.n_estimators": 3, "mlp.epochs": 1, "mlp.ensemble": 1, "ridge.alpha": [1, 100]}
    frame = filings()
    settings = {"forecasters": model, **NAMED, **QUICK, "refit": "1q", "options": options}
    whole, past = (fbrun.run(each, **settings).forecasts for each in (frame, frame[frame.filed < "2010-05-01"]))
    assert list(whole.forecast[: len(past)]) == list(past.forecast) and whole.origin.max().year > 2012


def test_numbers_are_labels_only_if_named_so():
    frame = filings()
    coded = frame.assign(sector=frame.sector.map({"bank": 10, "new": 20, "oil": 30, "tech": 40}))
    expected = fbrun.run(frame, forecasters="ridge", **NAMED, **QUICK).forecasts
    assert fbrun.run(coded, forecasters="ridge", categories="sector", **NAMED, **QUICK).forecasts.equals(expected)
    assert not fbrun.run(coded, forecasters="ridge", **NAMED, **QUICK).forecasts.equals(expected)


def test_numbers_among_much_text_are_not_taken_for_labels():
    frame = filings().assign(leverage=lambda rows: rows.leverage.astype("str").where(rows.leverage > 0.7, "NM"))
    with pytest.raises(fbrun.InputError, match=r"--missing NM.*--categories leverage"):
        fbrun.run(frame, forecasters="ridge", **NAMED, **QUICK)
