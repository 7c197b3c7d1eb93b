"""`fbrun events`, from Python."""

from dataclasses import fields
from typing import Any

import fbrun
from fbrun_events.study import EventStudy


def event_study(returns: Any = None, events: Any = None, **settings: Any) -> fbrun.Results:
    """Abnormal returns around each event, and tests of their mean. Each event's is in `results.files["events.csv"]`.

    `returns` and `events` are files, or pandas or polars frames. `settings` are the fields of `EventStudy` (market,
    model, estimation, gap, window, ...), and `out`, `registry`, `encoding`, `decimal` and `date_format`.
    """
    settings |= {name: value for name, value in {"returns": returns, "events": events}.items() if value is not None}
    options = {f"events.{each.name}": settings.pop(each.name) for each in fields(EventStudy) if each.name in settings}
    return fbrun.study("events", options=options, **settings)
