"""The labels and digits in force while a report is worded, so that every plugin's text can follow them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Naming:
    labels: Mapping[str, str] = field(default_factory=dict)
    digits: int | None = None
    asked_for: set[str] = field(default_factory=set)  # the names that were looked up

    @contextmanager
    def applied(self, defaults: Mapping[str, str] | None = None) -> Iterator[None]:
        token = IN_FORCE.set(replace(self, labels={**(defaults or {}), **self.labels}))
        try:
            yield
        finally:
            IN_FORCE.reset(token)


IN_FORCE: ContextVar[Naming | None] = ContextVar("naming", default=None)
