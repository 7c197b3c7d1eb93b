from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from fbrun import Floats, Forecaster, Window
from fbrun_forecasters.histories import histories, known_mean, periods_ahead, since_latest

_CYCLES, _CYCLES_FOR_DRIFT = 3, 10


@dataclass(frozen=True)
class SeasonalWalk(Forecaster):
    """The latest public outcome of the target's own season, such as the same quarter a year before.

    A row with no such outcome is declined. With a season of 1 and no drift, this is the random walk.

    Parameters
    ----------
    drift : bool
        Whether to add the entity's mean seasonal difference, once for each cycle from that outcome to the target.
        A row with no past seasonal difference is then declined.
    season : int, optional
        The periods in a cycle. By default those in a year, or for daily data in a week.
    cycles : int, optional
        How many cycles to look back over, for the outcome and the drift. By default 3, or with a drift 10.
    """

    drift: bool = False
    season: Annotated[int, Field(ge=1, le=1000)] | None = None
    cycles: Annotated[int, Field(ge=1, le=1000)] | None = None

    trains = False

    def __post_init__(self) -> None:
        if self.drift and self.cycles == 1:
            raise ValueError("a drift needs at least 2 cycles.")

    def forecast(self, window: Window) -> Floats:
        season = self.season or window.calendar.season
        if season == 1 and not self.drift:
            return window.predict.last_outcome.to_numpy()
        cycles = self.cycles or (_CYCLES_FOR_DRIFT if self.drift else _CYCLES)
        ahead = periods_ahead(window)
        return np.concatenate([self._walk(history, season, ahead) for history in histories(window, cycles * season)])

    def _walk(self, history: Floats, season: int, ahead: int) -> Floats:
        # The history is whole cycles, so the period that follows it is in the season of its first column.
        whole_cycles, first = divmod(ahead - 1, season)
        same_season = history[:, first::season]
        skipped = since_latest(same_season)
        latest = same_season[np.arange(len(history)), -1 - skipped]
        if not self.drift:
            return np.asarray(latest)
        drift = known_mean(history[:, season:] - history[:, :-season])
        return np.asarray(latest + (1 + whole_cycles + skipped) * drift)
