"""Opening a table as the kind of panel that its settings describe."""

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset, Roles
from fbrun.data.panels.announcements import Announcements, are_announcements, as_a_forecast_table
from fbrun.data.panels.by_horizon import by_horizon
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.history import History
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table
from fbrun.data.vintages import Vintages

_NEED_A_TARGET = ("given", "also_given", "author", "horizon_column", "forecaster_column")
_NEED_OUTTURNS = ("release", "provisional", "growth", "outturn_period", "outturn_sheet")


def check_roles(roles: Roles, needs_outcome: bool = True) -> None:
    """A table of forecasts may do without outcomes, if a test can."""
    _check_outturns(roles)
    if roles.forecaster_column and (len(roles.given) != 1 or roles.also_given):
        raise InputError("--forecaster-column needs one --given column: that which holds every forecaster's forecasts.")
    if are_announcements(roles):
        if not roles.outcome:
            raise InputError("Say which column holds what was announced, with --outcome.")
        return
    needs_outcome = (needs_outcome or not roles.target) and not roles.has_outturns
    needed = ["time", "outcome"] if needs_outcome else ["time"]
    absent = [role for role in needed if not getattr(roles, role)]
    if absent:
        raise InputError(
            f"Say which columns hold what: --{' and --'.join(absent)}, or in the registry {' and '.join(absent)}. "
            "A panel needs --entity too, and a table of forecasts --target and --given. A file of announcements needs "
            "--known-at and --given in place of --time."
        )
    if roles.target or roles.ahead or roles.earlier:
        return
    for role in _NEED_A_TARGET:
        if getattr(roles, role):
            raise InputError(
                f"--{role.replace('_', '-')} describes a forecast table, so it needs --target: the column with the "
                "period that each forecast is for. --time is then the date when it was made. With a column for each "
                "horizon, use --ahead or --earlier instead. If each row is an announcement, give its date as "
                "--known-at, and no --time."
            )


def _check_outturns(roles: Roles) -> None:
    stated = {name for name, field in Roles.model_fields.items() if getattr(roles, name) is not field.default}
    for name in _NEED_OUTTURNS:
        if name in stated and not roles.has_outturns:
            raise InputError(
                f"--{name.replace('_', '-')} is about a table of outturns. Name one with --outturns, or if the data "
                "has its own vintages, their column with --vintage."
            )
    for name in ("annualized", "given_as"):
        if name in stated and not roles.growth:
            raise InputError(f"--{name.replace('_', '-')} has no use without --growth. Add that, or leave it out.")
    if roles.vintage and roles.outturns is None and (roles.target or roles.ahead or roles.earlier):
        raise InputError(
            "For a table of forecasts, --vintage is a column of the file of --outturns. The date when a forecast was "
            "made is --time."
        )
    is_joined = bool(stated & {*_NEED_OUTTURNS, "vintage"}) or not isinstance(roles.outturns, Vintages | None)
    if roles.known_at and is_joined:
        raise InputError(
            f"The data has outcomes of its own, dated by {roles.known_at}, so it takes no --outturns, --vintage, "
            "--release or --growth. For a file, leave out --known-at. A source has options of its own for these."
        )


def open_panel(table: Table, settings: Dataset, names: UsualNames, ledger: Ledger | None = None) -> Panel:
    ledger = ledger or Ledger()
    if settings.ahead or settings.earlier:
        return by_horizon(table, settings, ledger, names)
    if are_announcements(settings):
        return Announcements(table, as_a_forecast_table(settings, table.distinct_columns), ledger, names)
    if settings.target:
        return ForecastTable(table, settings, ledger, names)
    return History(table, settings, ledger, names)
