"""The SampleSplit contract."""

from abc import ABC, abstractmethod

from fbrun.contracts.groups import Groups
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.sample import Sample


class SampleSplit(Plugin, ABC):
    @abstractmethod
    def split(self, sample: Sample) -> Groups | None:
        """Label `sample.rows`, using only what was public at each origin. None leaves the sample whole."""
