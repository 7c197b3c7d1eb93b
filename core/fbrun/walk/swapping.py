"""Windows that ask a model about its rows again, each time with one predictor taken from another row."""

from dataclasses import replace

import numpy as np

from fbrun.contracts.window import Swaps, Window

_MOST_ROWS = 20_000  # over all windows
_FEWEST_DRAWS = 2000  # a short series is asked several times, so that the draws add little noise
_MOST_REPEATS = 10


def predictor_names(window: Window) -> tuple[str, ...]:
    """A category counts as one, however many dummies it has."""
    features = window._store.features
    return features.names + tuple(column.name for column in features.categories)


def with_swaps(windows: list[Window]) -> list[Window]:
    """The other row is one of the window's training rows, so nothing comes from the future."""
    windows = [window for window in windows if window.n_train]
    total = sum(window.n_predict for window in windows)
    repeats = int(np.clip(_FEWEST_DRAWS // max(total, 1), 1, _MOST_REPEATS))
    swapped = []
    for window in windows:
        random, count = np.random.default_rng(window.seed), len(predictor_names(window))
        size = int(np.ceil(window.n_predict * min(_MOST_ROWS / total, 1)))
        ids = np.sort(random.choice(window._predict_ids, size, replace=False)).repeat(repeats)
        donors = random.choice(window._train_ids(), len(ids))
        swaps = Swaps(predictors=np.tile(np.arange(count), len(ids)), donors=donors.repeat(count))
        swapped.append(replace(window, _predict_ids=ids.repeat(count), _swaps=swaps, _anchor=window.anchor))
    return swapped
