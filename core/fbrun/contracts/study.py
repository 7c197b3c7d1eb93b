"""The Study contract: a paper's tables and figures, declared over grids."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from fbrun.base.settings import Dataset
from fbrun.contracts.plugin import Plugin

if TYPE_CHECKING:
    from fbrun.contracts.exhibits import Exhibit
    from fbrun.tools.studying.bench import Bench


class Study(Plugin, ABC):
    title: ClassVar[str]
    data: ClassVar[str | None] = None
    """The source that it runs on unless --data names other data. None if it has no panel."""
    dataset: ClassVar[Dataset] = Dataset()
    """Its own settings, such as the window. The registry and the flags override them."""
    preamble: ClassVar[str] = ""
    """How to read its findings."""

    def origin(self) -> tuple[str, bool]:
        """With no panel: what the outputs call its data, and whether that is simulated."""
        return "a model", True

    @abstractmethod
    def exhibits(self) -> Mapping[str, Callable[["Bench"], "Exhibit"]]:
        """What makes each, by a title such as "Table 3: Slopes". Raise NotApplicable to say what one lacks."""
