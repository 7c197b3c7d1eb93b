"""Opening a table as the kind of panel that its settings describe."""

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset, Roles
from fbrun.data.panels.by_horizon import by_horizon
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.history import History
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table

_NEED_A_TARGET = ("given", "also_given", "author", "horizon_column")


def check_roles(roles: Roles, needs_outcome: bool = True) -> None:
    """A table of forecasts may do without outcomes, if a test can."""
    needed = ["time", "outcome"] if needs_outcome or not roles.target else ["time"]
    absent = [role for role in needed if not getattr(roles, role)]
    if absent:
        raise InputError(
            f"Say which columns hold what: --{' and --'.join(absent)}, or in the registry {' and '.join(absent)}. "
            "A panel needs --entity too, and a table of forecasts --target and --given."
        )
    if roles.target or roles.ahead or roles.earlier:
        return
    for role in _NEED_A_TARGET:
        if getattr(roles, role):
            raise InputError(
                f"--{role.replace('_', '-')} describes a forecast table, so it needs --target: the column with the "
                "period that each forecast is for. --time is then the date when it was made. With a column for each "
                "horizon, use --ahead or --earlier instead."
            )


def open_panel(table: Table, settings: Dataset, names: UsualNames, ledger: Ledger | None = None) -> Panel:
    ledger = ledger or Ledger()
    if settings.ahead or settings.earlier:
        return by_horizon(table, settings, ledger, names)
    if settings.target:
        return ForecastTable(table, settings, ledger, names)
    return History(table, settings, ledger, names)
