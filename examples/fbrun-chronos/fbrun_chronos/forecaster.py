"""Amazon's Chronos models, which forecast a series from its own past with no training."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

import fbrun
from fbrun_chronos.network import hub_commit, loaded

# From the news in the README of chronos-forecasting.
_RELEASES = {
    "amazon/chronos-2": date(2025, 10, 20),
    "amazon/chronos-bolt-tiny": date(2024, 11, 26),
    "amazon/chronos-bolt-mini": date(2024, 11, 26),
    "amazon/chronos-bolt-small": date(2024, 11, 26),
    "amazon/chronos-bolt-base": date(2024, 11, 26),
}
_OVERRIDE = "To forecast anyway, though the model may have been trained on the outcomes, --set chronos.any_origin=true."


@dataclass(frozen=True)
class Chronos(fbrun.Forecaster):
    """A pretrained Chronos model's median forecast, from each entity's own past outcomes.

    Parameters
    ----------
    model : str
        A folder, or else a name on huggingface.co.
    revision : str
        The branch, tag or commit of a model on huggingface.co.
    released : date, optional
        When the weights were made public. Earlier origins are declined, since the model's training data may hold their
        outcomes. It is known for Chronos-2 and Chronos-Bolt, and must be given for any other model or a folder.
    any_origin : bool
        Forecast from earlier origins too, and from those of integer time.
    context : int
        How many periods of history the model is shown, at most.
    device : {"cpu", "cuda"}
    """

    model: str = "amazon/chronos-2"
    revision: str = "main"
    released: date | None = None
    any_origin: bool = False
    context: PositiveInt = 512
    device: Literal["cpu", "cuda"] = "cpu"
    commit: str | None = field(init=False)  # None for a folder

    trains = False
    costly = True
    aims_at_mean = False  # what the library returns as the "mean" is the median too
    requires = fbrun.Requires(modules=("chronos",), install="pip install chronos-forecasting")

    def __post_init__(self) -> None:
        is_folder = Path(self.model).expanduser().is_dir()
        if self.released is None and not self.any_origin and (is_folder or self.model not in _RELEASES):
            raise fbrun.InputError(
                f"The release date of {self.model} is unknown. Give it with --set chronos.released=YYYY-MM-DD. "
                + _OVERRIDE
            )
        # fbrun's cache reads a folder that an option names, but cannot see a branch move. It does see this field.
        object.__setattr__(self, "commit", None if is_folder else hub_commit(self.model, self.revision))

    @property
    def first_origin(self) -> pd.Timestamp | None:
        """The earliest origin that gets a forecast, or None if all do."""
        return None if self.any_origin else pd.Timestamp(self.released or _RELEASES[self.model])

    def check(self, panel: fbrun.Panel) -> None:
        first = self.first_origin
        if first is None:
            panel.ledger.warn(f"{self.model} forecasts from any origin, and may have been trained on the outcomes.")
            return
        if not panel.calendar.has_dates:
            raise fbrun.InputError(f"Integer time has no dates to compare with {self.model}'s release. {_OVERRIDE}")
        is_early = panel.records.origin < first
        if is_early.all():
            raise fbrun.InputError(f"Every origin is before {self.model}'s release on {first:%Y-%m-%d}. {_OVERRIDE}")
        if is_early.any():
            panel.ledger.note(f"{self.model} declines origins before its release on {first:%Y-%m-%d}. {_OVERRIDE}")

    def forecast(self, window: fbrun.Window) -> fbrun.Floats:
        forecasts = np.full(window.n_predict, np.nan)
        histories = window.predict_history(self.context)
        is_wanted = ~np.isnan(histories).all(axis=1)
        if self.first_origin is not None:
            is_wanted &= (window.predict.origin >= self.first_origin).to_numpy()
        if not is_wanted.any():
            return forecasts

        network = loaded(self.model, self.commit, self.device)
        # One row at a time: in a batch, the number and lengths of the other rows change the rounding.
        for row in np.flatnonzero(is_wanted):
            known = np.flatnonzero(~np.isnan(histories[row]))
            # Gaps stay NaN, which the model masks. Periods missing from the end lengthen the forecast instead.
            steps = max(window.horizon, 1) + self.context - 1 - int(known[-1])
            forecasts[row] = network.median(histories[row, known[0] : known[-1] + 1], steps)
        return forecasts
