"""The settings of one table: its columns' roles, which rows to keep, how to parse it, and how to train on it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fbrun.base.settings.declaring import About, Horizon, Names, Settings, Share, Text, listed
from fbrun.base.spans import checked_frequency, checked_span, positive_span

OWN_PAST, EVERY_COLUMN = "history", "all"  # words that --predictors takes
NO_COLUMN = "none"  # as in --column share_factor=none
HEADINGS, LATEST = "headings", "latest"  # words that --vintage and --release take
_EXPANDING = "expanding"
_A_SPAN = "str | int | None"


class Roles(Settings):
    """Which column holds what."""

    entity: Annotated[str | None, About("Who is forecast. Leave it out for a single series.", "COLUMN")] = None
    time: Annotated[str | None, About("The period; or in a forecast table, the origin.", "COLUMN")] = None
    outcome: Annotated[str | None, About("The realized value.", "COLUMN")] = None
    known_at: Annotated[str | None, About("The date when the outcome became public.", "COLUMN")] = None
    lag: Annotated[
        Annotated[Text, AfterValidator(checked_span)] | None,
        About(
            "Without such dates: how long after its period an outcome is public. Default: 3m, or 0 below monthly.",
            "SPAN",
            accepts=_A_SPAN,
        ),
    ] = None
    predictors: Annotated[
        Names | None,
        About("Columns known at the origin; `all`; or `history`, the outcome's own past and the default.", "COLUMNS"),
    ] = None
    categories: Annotated[Names, About("Predictors whose numbers are labels. Text needs no naming.", "COLUMNS")] = ()
    trusted: Annotated[Names, About("Predictors that look like future outcomes, but were known.", "COLUMNS")] = ()
    realized: Annotated[Names, About("Columns known only after the origin: for tests, not models.", "COLUMNS")] = ()
    target: Annotated[str | None, About("The period that is forecast. It makes a forecast table.", "COLUMN")] = None
    given: Annotated[Names, About("Forecasts made elsewhere. Each column is a forecaster.", "COLUMNS")] = ()
    also_given: Annotated[Names, About("More given forecasts, which are tested only when named.", flag="")] = ()
    forecaster_column: Annotated[
        str | None, About("Each of its values is a forecaster, with forecasts in the one --given column.", "COLUMN")
    ] = None
    author: Annotated[str | None, About("Who made each given forecast.", "COLUMN")] = None
    horizon_column: Annotated[str | None, About("Each forecast's horizon, in periods.", "COLUMN")] = None
    ahead: Annotated[
        dict[Horizon, str], About("By horizon, the columns of forecasts made in each row's period.", "HORIZON=COLUMN")
    ] = {}
    earlier: Annotated[
        dict[Horizon, str], About("By horizon, the columns of forecasts made for each row's period.", "HORIZON=COLUMN")
    ] = {}
    columns: Annotated[
        dict[str, str], About("The column that plays a role such as rd, or `none`.", "ROLE=COLUMN", flag="--column")
    ] = {}
    derive: Annotated[dict[str, str], About("New columns, each from a formula.", "NAME=FORMULA")] = {}

    revision: Annotated[
        Literal["edition", "horizon"] | None,
        About(
            "Revisions are from the previous edition, or from the next horizon. Default: as the table suggests.",
            "edition|horizon",
        ),
    ] = None
    outturns: Annotated[
        Any,
        About("A file of outcomes, if they are not in the data.", "FILE", accepts='"str | Path | pd.DataFrame | None"'),
    ] = None
    outturn_period: Annotated[
        str | None, About("The periods in that file. Default: the column named as the target's is.", "COLUMN")
    ] = None
    outturn_sheet: Annotated[Text | None, About("Its sheet, where several fit.", "NAME")] = None
    vintage: Annotated[
        str | None, About("The date when each outturn came out; or `headings`, if each has a column.", "COLUMN")
    ] = None
    release: Annotated[
        Annotated[int, Field(ge=1)] | Literal["latest"],
        About("Score against the Kth vintage that holds the target.", "K|latest"),
    ] = 1
    provisional: Annotated[
        bool, About("Until that release is out, score against the latest.", flag="--provisional/--no-provisional")
    ] = False
    growth: Annotated[
        Annotated[int, Field(ge=0, le=1000)] | None,
        About("The outcome is the percent growth over K periods, within a vintage. 0 keeps levels.", "K"),
    ] = None
    annualized: Annotated[
        bool, About("Compound that growth to a year's rate.", flag="--annualized/--no-annualized")
    ] = False
    given_as: Annotated[
        Literal["level", "growth"] | None,
        About("With --growth, what the given forecasts are of, if their size does not show it.", "level|growth"),
    ] = None

    @property
    def has_outturns(self) -> bool:
        """Whether the outcomes come from a table of outturns, which may be the data itself."""
        return self.outturns is not None or self.vintage is not None

    def named_columns(self) -> list[str]:
        """The columns that the file itself must hold."""
        named = [self.entity, self.time, self.target, self.known_at, self.author, self.horizon_column]
        if self.outturns is None and self.vintage != HEADINGS:
            named[2:2] = [self.outcome, self.vintage]
        named.append(self.forecaster_column)
        named += [*self.given, *self.also_given, *self.ahead.values(), *self.earlier.values()]
        named += [name for name in self.predictors or () if name not in (OWN_PAST, EVERY_COLUMN)]
        named += [*self.realized, *self.categories, *(name for name in self.columns.values() if name != NO_COLUMN)]
        derived = {name.casefold() for name in self.derive}
        return [name for name in named if name and name.casefold() not in derived]


class Rows(Settings):
    """Which rows to keep, and what their dates mean."""

    filters: Annotated[
        Names, About("Forecast only from rows where the formula holds.", "FORMULA", flag="--filter", has_commas=True)
    ] = ()
    discard: Annotated[Names, About("Remove the records where the formula holds.", "FORMULA", has_commas=True)] = ()
    duplicates: Annotated[
        Literal["refuse", "first", "last"], About("Which to keep of the rows that share a key.", "first|last")
    ] = "refuse"
    frequency: Annotated[
        Annotated[str, AfterValidator(checked_frequency)] | None,
        About(
            "If the dates do not show it: daily, business, weekly, monthly, quarterly, semiannual, annual, integer, "
            "or a span such as 5y.",
            "NAME",
        ),
    ] = None
    dated: Annotated[
        Literal["start", "middle", "end"] | None,
        About("Which day of its period a date is, where several fit.", "start|middle|end"),
    ] = None


def _date_layout(layout: str) -> str:
    if layout.lower() in ("excel", "sas", "stata"):
        return layout.lower()
    if re.search("%[UWV]", layout) and not re.search("%[uwaA]", layout):
        raise ValueError("write weeks as 2015-W52, which needs no layout, or date each by one of its days")
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(layout), layout).year == 2001:
            return layout
    raise ValueError(
        "write it with %Y or %y for the year, %m or %b for the month and %d for the day; "
        "or excel, sas or stata for counts of days"
    )


class FileFormat(Settings):
    """How to turn a file's cells into values."""

    missing: Annotated[
        tuple[Text, ...],
        BeforeValidator(listed),
        About(
            "Codes for a missing value, such as -999, NM or COLUMN=99; or `none`.",
            "CODES",
            accepts="str | float | Sequence[str | float]",
        ),
    ] = ()
    encoding: Annotated[str | None, About("The encoding of text, if it is not UTF-8.", "NAME")] = None
    decimal: Annotated[Literal[".", ","] | None, About("The decimal mark, where it is ambiguous.", ".|,")] = None
    date_format: Annotated[
        Annotated[str, AfterValidator(_date_layout)] | None,
        About("A layout such as %d/%m/%Y; or excel, sas or stata for counts of days.", "LAYOUT"),
    ] = None
    sheet: Annotated[Text | None, About("The workbook's sheet, where several fit.", "NAME")] = None


def _window_spans(value: Any) -> str:
    spans = [str(span).strip() for span in (value if isinstance(value, list | tuple) else str(value).split(","))]
    for span in spans or [""]:
        if span != _EXPANDING:
            positive_span(span)
    return ",".join(spans)


class Training(Settings):
    """The walk-forward calendar, and how predictors are prepared."""

    window: Annotated[
        str,
        BeforeValidator(_window_spans),
        About(
            "How far back to train: 10y, say, or 12m,24m,48m by horizon.",
            "SPAN",
            accepts="str | int | Sequence[str | int]",
        ),
    ] = _EXPANDING
    window_by: Annotated[
        Literal["origin", "known_at"], About("The date from which the window counts.", "origin|known_at")
    ] = "origin"
    refit: Annotated[
        Annotated[Text, AfterValidator(positive_span)] | None,
        About(
            "How often to train again. Default: 1m, or in integer time less often as the past grows.",
            "SPAN",
            accepts=_A_SPAN,
        ),
    ] = None
    per: Annotated[
        str | None,
        About(
            "Fit on outcomes divided by a size: a column, the entity's own `history`, or `none`. "
            "Default: history with that predictor, else none.",
            "COLUMN|history|none",
        ),
    ] = None
    amounts: Annotated[
        Names | None,
        About("The predictors that --per divides too, or `none`. Default: those that rise with the size.", "COLUMNS"),
    ] = None
    min_train: Annotated[int, Field(ge=2), About("The fewest training rows that give a forecast.", "ROWS")] = 100
    fill: Annotated[Literal["median", "mean"], About("What fills a missing predictor.", "median|mean")] = "median"
    best_filled: Annotated[
        Annotated[int, Field(ge=1)] | None, About("Use only this many predictors: each window's best filled.", "COUNT")
    ] = None
    max_correlation: Annotated[
        Annotated[float, Field(gt=0, le=1)] | None,
        About("Of two predictors correlated beyond this, drop the worse filled.", "NUMBER"),
    ] = None
    bounds: Annotated[
        bool, About("Bound predictors that lie far outside their training range.", flag="--bounds/--no-bounds")
    ] = True
    winsorize: Annotated[Share, About("Clip this share of each tail of the predictors, such as 0.01.", "SHARE")] = 0.0

    def window_at(self, horizon: int) -> str | None:
        """None if it expands. Several spans are for horizons 1, 2, ..., and the last holds for any beyond."""
        spans = self.window.split(",")
        span = spans[min(max(horizon, 1), len(spans)) - 1]
        return None if span == _EXPANDING else span


class Dataset(Training, FileFormat, Rows, Roles):
    """How to read one table and train on it. A `Source` returns one beside its table.

    Its fields are the keys of a `[datasets.NAME]` table in registry.toml. `help(fbrun.run)` describes each of them.
    """
