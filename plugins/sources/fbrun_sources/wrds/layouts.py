"""The raw tables, under WRDS's names, with the columns that fbrun reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["id", "text", "cusip", "date", "number"]

RATIOS = tuple(
    """capei bm evm pe_exi pe_inc ps pcf dpr npm opmbd opmad gpm ptpm cfm roa roe roce efftax aftret_eq aftret_invcapx
    aftret_equity pretret_noa pretret_earnat gprof equity_invcap debt_invcap totdebt_invcap capital_ratio int_debt
    int_totdebt cash_lt invt_act rect_act debt_at debt_ebitda short_debt curr_debt lt_debt profit_lct ocf_lct cash_debt
    fcf_ocf lt_ppent dltt_be debt_assets debt_capital de_ratio intcov intcov_ratio cash_ratio quick_ratio curr_ratio
    cash_conversion inv_turn at_turn rect_turn pay_turn sale_invcap sale_equity sale_nwc rd_sale adv_sale staff_sale
    accrual ptb peg_trailing divyield""".split()  # noqa: SIM905
)
COMMON_STOCK = {  # in CRSP's CIZ format
    "sharetype": ("NS",),
    "securitytype": ("EQTY",),
    "securitysubtype": ("COM",),
    "usincflg": ("Y",),
    "issuertype": ("ACOR", "CORP"),
    "primaryexch": ("N", "A", "Q"),
    "conditionaltype": ("RW", "NW"),
    "tradingstatusflg": ("A",),
}
STANDARD_FORMAT = {"indfmt": "INDL", "datafmt": "STD", "popsrc": "D", "consol": "C"}

_KINDS: dict[Kind, str] = {
    "id": "permno lpermno gvkey analys",
    "cusip": "cusip ncusip",
    "text": "ticker fpi measure curcode curr_act pdicity linktype linkprim curcd technical "
    + " ".join([*COMMON_STOCK, *STANDARD_FORMAT]),
    "date": "statpers fpedats pends anndats fy0edats sdate edate date namedt nameendt exdt dlstdt mthcaldt "
    "secinfostartdt secinfoenddt disexdt linkdt linkenddt datadate rdq public_date",
}
# What a vendor writes where a value is missing, or where a link is still open.
CODES = dict.fromkeys(("ret", "dlret", "mthret", "siccd", "linkenddt"), "[a-z]")


def kind_of(column: str) -> Kind:
    return next((kind for kind, names in _KINDS.items() if column in names.split()), "number")


@dataclass(frozen=True)
class Layout:
    schema: str
    description: str
    needed: str  # a row that lacks one of those before the bar is dropped
    optional: str = ""
    dated_by: str | None = None  # the column by which it is downloaded a year at a time
    wanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # rows with other values are dropped

    @property
    def keys(self) -> list[str]:
        return self.needed.partition("|")[0].split()

    @property
    def required(self) -> list[str]:
        return self.needed.replace("|", " ").split()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional.split(), *self.wanted]))


_EPS, _ANNUAL = {"measure": ("EPS",)}, {"fpi": ("1", "2", "3")}
_STANDARD = {column: (value,) for column, value in STANDARD_FORMAT.items()}
_CIZ_CODES = " ".join([*COMMON_STOCK, "siccd"])

LAYOUTS = {
    "statsumu_epsus": Layout(
        "ibes",
        "IBES unadjusted summary",
        "ticker statpers fpi fpedats | cusip",
        "meanest medest numest",
        "statpers",
        _EPS | _ANNUAL | {"curcode": ("USD",)},
    ),
    "actu_epsus": Layout(
        "ibes",
        "IBES unadjusted actuals",
        "ticker pends anndats value | pdicity",
        "",
        "anndats",
        _EPS | {"pdicity": ("ANN",), "curr_act": ("USD",)},
    ),
    "actpsumu_epsus": Layout(
        "ibes", "IBES unadjusted summary actuals", "ticker statpers fy0edats fy0a", "", "statpers", _EPS
    ),
    "detu_epsus": Layout(
        "ibes", "IBES unadjusted detail", "ticker analys fpi fpedats anndats value", "", "anndats", _EPS | _ANNUAL
    ),
    "ibcrsphist": Layout("wrdsapps", "IBES-CRSP link", "ticker permno ncusip sdate | edate", "score"),
    "msf": Layout("crsp", "CRSP monthly", "permno date | ret prc cfacshr", "shrcd exchcd siccd", "date"),
    "msenames": Layout("crsp", "CRSP names", "permno namedt | nameendt shrcd exchcd siccd"),
    "msedist": Layout("crsp", "CRSP distributions", "permno exdt | facshr"),
    "msf_v2": Layout(
        "crsp", "CRSP monthly (CIZ)", "permno mthcaldt | mthret mthprc mthcumfacshr", _CIZ_CODES, "mthcaldt"
    ),
    "stksecurityinfohist": Layout("crsp", "CRSP names (CIZ)", f"permno secinfostartdt | secinfoenddt {_CIZ_CODES}"),
    "stkdistributions": Layout("crsp", "CRSP distributions (CIZ)", "permno disexdt | disfacshr"),
    "ccmxpf_linktable": Layout(
        "crsp",
        "CRSP-Compustat link",
        "gvkey lpermno linkdt | linkenddt linktype linkprim",
        wanted={"linkprim": ("P", "C")},
    ),
    "funda": Layout(
        "comp",
        "Compustat annual",
        "gvkey datadate | fyear at xrd capx dltis dltr",
        "sich",
        "datadate",
        _STANDARD | {"curcd": ("USD",)},
    ),
    "fundq": Layout("comp", "Compustat quarterly", "gvkey datadate rdq", "", "datadate", _STANDARD),
    "firm_ratio": Layout(
        "wrdsapps_finratio", "Financial ratios", f"permno public_date | {' '.join(RATIOS)}", "", "public_date"
    ),
    "backgrounds": Layout("", "Analysts' backgrounds", "analys technical"),
}
CRSP_TABLES = {"legacy": ("msf", "msenames", "msedist"), "ciz": ("msf_v2", "stksecurityinfohist", "stkdistributions")}
OPTIONAL = {"actpsumu_epsus", "detu_epsus", "fundq", "msedist", "stkdistributions"}
