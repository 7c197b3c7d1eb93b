"""The SampleSplit contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from fbrun.contracts.groups import Groups
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import Needs


class SampleSplit(Plugin, ABC):
    """The base class of a rule that divides forecasts into groups, so that each test is run on each group.

    Subclass it as a frozen dataclass and write `split(sample)`. The dataclass's fields are the split's options, which
    users set with `--set NAME.option=VALUE`; fbrun checks each value against its field's type. The first line of your
    docstring is the summary in `fbrun list`.

    `split` is given a `Sample`, whose `rows` are one forecaster's forecasts at one horizon. Return `Groups` with a
    label for each row, or NaN to leave a row out of every group. An array is taken in order. A pandas Series is
    matched by its index to `sample.rows`, so keep that index on it; it may then be in any order.

    There must be no look-ahead: a row's label may depend only on what was public at that row's origin.

    - Safe: the columns `forecast`, `revision`, `last_error` and `last_outcome` of `sample.rows`, and
      `sample.numbers(name)` or `sample.text(name)` for a column of the data. `revision` is empty under a test that
      does not need it, unless the run has `require="revision"`.
    - Not safe: `actual` and `error`, or a median or quantile of the whole sample, which includes later rows.
      `sample.breakpoints` gives quantiles as they stood at each origin.

    `fbrun.testing.check(MySplit())` tests this rule, after `import fbrun.testing`; a run does not. To use the split,
    pass it to `fbrun.run(data, splits={"mine": MySplit()}, ...)`.

    See Also
    --------
    fbrun.Sample : All that a split is given.
    fbrun.Groups : The labels, and optionally the contrasts to test and a characteristic to interact with.

    Examples
    --------
    >>> import fbrun
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class LastOutcome(fbrun.SampleSplit):
    ...     "Whether the last outcome was above a threshold."
    ...
    ...     threshold: float = 0.0  # an option
    ...
    ...     def split(self, sample: fbrun.Sample) -> fbrun.Groups:
    ...         edges = [-np.inf, self.threshold, np.inf]
    ...         return fbrun.Groups(pd.cut(sample.rows.last_outcome, edges, labels=["low", "high"]))
    """

    @property
    def heading(self) -> str:
        """What the groups are made by, to follow "by" in a table's title. By default, the split's name."""
        return ""

    @property
    def labels(self) -> Mapping[str, str]:
        """The reader's words for its groups and its characteristic, as in {"low": "small firms"}."""
        return {}

    def table_note(self) -> str:
        """How the groups were made, for the note under a table. By default, the first line of the docstring."""
        summary = (type(self).__doc__ or "").strip().partition("\n")[0]
        return f"Groups: {summary}" if summary.endswith(".") else ""

    def needs(self) -> Needs:
        """The `signals` that `split` will ask for, if any. The other fields of `Needs` are for tests."""
        return Needs()

    @abstractmethod
    def split(self, sample: Sample) -> Groups | None:
        """Label each of `sample.rows`, using only what was public at that row's origin.

        Parameters
        ----------
        sample : Sample
            One forecaster's forecasts at one horizon, with access to the data's columns.

        Returns
        -------
        Groups or None
            None leaves the sample whole.

        Raises
        ------
        NotApplicable
            Raise it to say why this sample cannot be split. The rest of the run goes on.
        """
