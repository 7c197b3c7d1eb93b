"""The built-in data sources, and the default grid."""

from fbrun import Grid, Source, hookimpl
from fbrun_sources.ecb_spf import EcbSPF
from fbrun_sources.equilibrium import Equilibrium
from fbrun_sources.fred_md import FredMD
from fbrun_sources.greenbook import Greenbook
from fbrun_sources.signals import Signals
from fbrun_sources.simulated import Simulated
from fbrun_sources.spf import SPF
from fbrun_sources.wrds.accounts import PER_SHARE
from fbrun_sources.wrds.annual.source import Annual
from fbrun_sources.wrds.joins import in_force, with_live_links_open
from fbrun_sources.wrds.layouts import RATIOS
from fbrun_sources.wrds.simulation.annual import SimulatedAnnual
from fbrun_sources.wrds.source import WRDS

__all__ = [
    "PER_SHARE",
    "RATIOS",
    "SPF",
    "WRDS",
    "Annual",
    "EcbSPF",
    "Equilibrium",
    "FredMD",
    "Greenbook",
    "Signals",
    "Simulated",
    "SimulatedAnnual",
    "in_force",
    "with_live_links_open",
]


@hookimpl
def register_sources() -> dict[str, type[Source]]:
    return {
        "simulated": Simulated,
        "spf": SPF,
        "greenbook": Greenbook,
        "ecb_spf": EcbSPF,
        "fred_md": FredMD,
        "wrds": WRDS,
        "wrds_annual": Annual,
        "simulated_annual": SimulatedAnnual,
        "signals": Signals,
        "equilibrium": Equilibrium,
    }


@hookimpl
def register_grids() -> dict[str, Grid]:
    default = Grid(
        data="simulated",
        forecasters=("analysts", "ridge", "gbm", "rf"),
        tests=("cg", "levels", "mz", "accuracy"),
        splits=("full",),
    )
    return {"default": default}


@hookimpl
def register_aliases() -> dict[str, tuple[str, ...]]:
    return {
        "entity": ("permno", "gvkey", "ticker", "cik", "cusip", "isin", "unique_id"),
        "origin": ("statpers", "reference_date"),
        "target": ("fpedats", "ds", "target_end_date"),
        "time": ("datadate", "pends", "fyear", "ds"),
        "known_at": ("anndats_act", "rdq", "anndats"),
        "outcome": ("actual", "ib", "ibq", "ni", "niq", "epspx", "epsfx", "epspxq"),
        "given": ("meanest", "medest"),
        "author": ("analys",),
        "fiscal_year": ("fyear",),
        "fiscal_end": ("fpedats",),
        "share_factor": (
            *("cfacshr", "mthcumfacshr", "dlycumfacshr", "cfacpr", "mthcumfacpr", "dlycumfacpr"),
            *("ajex", "ajexq", "ajexm", "ajexdi", "adjex_f", "adjex_c", "ajp", "ajpq"),
        ),
    }
