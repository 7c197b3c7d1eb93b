"""Event studies: abnormal returns around dated events."""

from fbrun import Study, hookimpl
from fbrun_events.api import event_study
from fbrun_events.choices import File
from fbrun_events.columns import identifiers
from fbrun_events.design import Design
from fbrun_events.study import EventStudy

__all__ = ["Design", "EventStudy", "File", "event_study", "identifiers"]


@hookimpl
def register_studies() -> dict[str, type[Study]]:
    return {"events": EventStudy}
