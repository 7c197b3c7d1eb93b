"""The settings of one grid."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fbrun.base.settings.declaring import About, Horizon, Names, Settings, Share, Text, listed

_A_DATE = "str | int | date | None"


class Grid(Settings):
    """Which forecasters, tests and splits to cross, and on which rows. The hook `register_grids` returns these.

    Its fields are the keys of a `[grids.NAME]` table in registry.toml. `help(fbrun.run)` describes each of them.
    """

    # In Python these four may be objects, so `run` takes them apart from the others.
    data: str | None = None
    forecasters: Names = ()
    tests: Names = ()
    splits: Names = ()

    horizons: Annotated[
        tuple[Horizon | Literal["all"], ...],
        BeforeValidator(listed),
        Field(min_length=1),
        AfterValidator(lambda horizons: tuple(dict.fromkeys(horizons))),
        About(
            "The horizons to test, in periods; or `all` that a forecast table holds.",
            "NUMBERS",
            flag="--horizon",
            accepts='int | Sequence[int] | Literal["all"]',
        ),
    ] = (1,)
    start: Annotated[
        Text | None,
        Field(validation_alias="from"),
        About("The first origin to test.", "DATE", flag="--from", accepts=_A_DATE),
    ] = None
    until: Annotated[Text | None, About("The last origin to test.", "DATE", accepts=_A_DATE)] = None
    origins: Annotated[
        Literal["first", "last", "all"] | None,
        About(
            "Which to test of several origins at one horizon. Default: all the editions of a fixed event, else first.",
            "first|last|all",
        ),
    ] = None
    common_rows: Annotated[
        bool, About("Test all forecasters on the rows that they share.", flag="--common-rows/--own-rows")
    ] = True
    require: Annotated[
        tuple[Literal["revision", "last_revision", "last_error", "last_outcome"], ...],
        BeforeValidator(listed),
        About("Test only rows that have these, such as revision.", "VARIABLES", accepts="str | Sequence[str]"),
    ] = ()
    scale: Annotated[str | None, About("Divide errors and revisions by a size or price.", "COLUMN")] = None
    winsorize_sample: Annotated[
        Share, About("Clip this share of each tail of the errors and revisions, such as 0.01.", "SHARE")
    ] = 0.0
    seed: Annotated[int, Field(ge=0), About("For all that is random.", "NUMBER")] = 0
    sweep: Annotated[
        dict[str, Any],
        About("Run a forecaster at each of an option's values: 0.1,1,10, or FIRST:LAST:COUNT.", "NAME.option=VALUES"),
    ] = {}
    device: Annotated[Literal["cpu", "cuda"] | None, About("For forecasters that can use either.", "cpu|cuda")] = None
    labels: Annotated[
        dict[str, str],
        About(
            "What the report calls a forecaster, column, term, group, test, split or heading.",
            "NAME=TEXT",
            flag="--label",
        ),
    ] = {}
    digits: Annotated[
        Annotated[int, Field(ge=0, le=12)] | None,
        About("Decimal places in the report. Default: as the numbers' size calls for.", "NUMBER"),
    ] = None
    beneath: Annotated[
        Literal["se", "t", "p"],
        About("What tables put under an estimate: its standard error, t-statistic or p-value.", "se|t|p"),
    ] = "se"


FOR_EVERY_GRID_OF_A_STUDY = ("start", "until", "scale", "winsorize_sample", "common_rows", "device")
FOR_A_STUDYS_REPORT = ("labels", "digits")
