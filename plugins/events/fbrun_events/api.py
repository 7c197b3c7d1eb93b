"""`fbrun events`, from Python."""

import inspect
from dataclasses import fields
from typing import Any

import fbrun
from fbrun_events.descriptions import numpydoc_parameters
from fbrun_events.study import EventStudy


def event_study(returns: Any = None, events: Any = None, **settings: Any) -> fbrun.Results:
    """Measure the abnormal returns around each event, and test their mean.

    Each setting is also a flag of `fbrun events`, so `--market` below means `market`.

    Parameters
    ----------
    {parameters}
    out : path, optional
        A folder to write the results to.
    registry : path, optional
        The registry file. Default: registry.toml, if this folder has one.
    encoding, decimal, date_format : str, optional
        How to read text files, as in `fbrun.run`.
    labels, digits : optional
        The report's headings and decimal places, as in `fbrun.run`.

    Returns
    -------
    Results
        `estimates` has the tests. `files["events.csv"]` has each event's abnormal return, or why it has none.

    Raises
    ------
    InputError
        If a setting or a file cannot be used, or no event has an abnormal return.
    """
    if returns is not None:
        settings["returns"] = returns
    if events is not None:
        settings["events"] = events
    options = {}
    for field in fields(EventStudy):
        if field.name in settings:
            options[f"events.{field.name}"] = settings.pop(field.name)
    return fbrun.study("events", options=options, **settings)


event_study.__doc__ = (inspect.getdoc(event_study) or "").format(parameters=numpydoc_parameters())
