"""The raw tables, under WRDS's names, with the columns that fbrun reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["id", "text", "cusip", "date", "number"]

RATIOS = tuple(
    """capei bm evm pe_exi pe_inc ps pcf dpr npm opmbd opmad gpm ptpm cfm roa roe roce efftax aftret_eq aftret_invcapx
    aftret_equity pretret_noa pretret_earnat gprof equity_invcap debt_invcap totdebt_invcap capital_ratio int_debt
    int_totdebt cash_lt invt_act rect_act debt_at debt_ebitda short_debt curr_debt lt_debt profit_lct ocf_lct cash_debt
    fcf_ocf lt_ppent dltt_be debt_assets debt_capital de_ratio intcov intcov_ratio cash_ratio quick_ratio curr_ratio
    cash_conversion inv_turn at_turn rect_turn pay_turn sale_invcap sale_equity sale_nwc rd_sale adv_sale staff_sale
    accrual ptb peg_trailing divyield""".split()  # noqa: SIM905
)
# Compustat's commonly filled amounts, from which the annual panel's models choose their predictors.
ITEMS = tuple(
    """aco acox act ao aox ap aqc caps ceq ceql ceqt ch che chech cogs csho cshpri cstk cstke dc dclo dcpstk dcvt dd dd1
    dlc dltp dltt dm dn do dp dpact dpc ds dv dvc dvp dvt ebit ebitda epsfi epsfx epspi epspx esub fca fincf gdwl gp ib
    ibadj ibc ibcom icapt idit intan invt itcb itci ivaeq ivao ivch ivncf ivst lco lcox lct lo lse lt mib mii ni niadj
    nopi nopio np oancf oiadp oibdp pi ppegt ppent prstkc pstk pstkl pstkn pstkr pstkrv re rect revt sale seq siv spi
    sppe sstk tstk txdb txdi txditc txp txt wcap xad xi xido xidoc xint xopr xrent xsga""".split()  # noqa: SIM905
)
QUARTERLY_ITEMS = tuple(
    """acoq actq aoq apq atq ceqq cheq cogsq cshoq cshprq dlcq dlttq dpq dvpq epsfxq epspiq epspxq epsx12 ibcomq ibq
    icaptq invtq lcoq lctq loq ltq niq nopiq oiadpq oibdpq piq ppentq pstkq rectq req saleq seqq spiq txtq xidoq xintq
    xoprq xsgaq""".split()  # noqa: SIM905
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
    "id": "permno permco lpermno gvkey analys",
    "cusip": "cusip ncusip",
    "text": "ticker fpi measure curcode curr_act pdicity linktype linkprim curcd technical "
    + "degree field major skills kind name "
    + " ".join(["mthdelflg", "delactiontype", "delreasontype", *COMMON_STOCK, *STANDARD_FORMAT]),
    "date": "statpers fpedats pends anndats fy0edats sdate edate date namedt nameendt exdt dlstdt mthcaldt "
    "secinfostartdt secinfoenddt disexdt delistingdt linkdt linkenddt datadate rdq public_date",
}
# What a vendor writes where a value is missing, or where a link is still open.
CODES = dict.fromkeys(("ret", "dlret", "mthret", "delret", "siccd", "linkenddt"), "[a-z]")


def kind_of(column: str) -> Kind:
    return next((kind for kind, names in _KINDS.items() if column in names.split()), "number")


@dataclass(frozen=True)
class Layout:
    """One raw table. Lists of columns are written as names between spaces."""

    schema: str
    description: str
    keys: str  # a row with a blank in one of these is dropped
    needed: str = ""  # further columns that the table must have
    optional: str = ""
    dated_by: str | None = None  # the column by which it is downloaded a year at a time
    wanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # rows with other values are dropped
    more: tuple[str, ...] = ()  # columns that are always downloaded, but read only on request
    more_values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # likewise, values beyond `wanted`

    @property
    def key_columns(self) -> list[str]:
        return self.keys.split()

    @property
    def required(self) -> list[str]:
        return [*self.key_columns, *self.needed.split()]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional.split(), *self.wanted]))


class CrspTables(NamedTuple):
    prices: str
    names: str
    distributions: str
    delistings: str


_EPS = {"measure": ("EPS",)}
_ANNUAL = {"fpi": ("1", "2", "3")}
_STANDARD = {column: (value,) for column, value in STANDARD_FORMAT.items()}
_SIZE = ("shrout", "permco")
_CIZ_CODES = " ".join([*COMMON_STOCK, "siccd"])

LAYOUTS = {
    "statsumu_epsus": Layout(
        "ibes",
        "IBES unadjusted summary",
        keys="ticker statpers fpi fpedats",
        needed="cusip",
        optional="meanest medest numest",
        dated_by="statpers",
        wanted=_EPS | _ANNUAL | {"curcode": ("USD",)},
        more=("stdev",),
        more_values={"fpi": ("0",)},
    ),
    "actu_epsus": Layout(
        "ibes",
        "IBES unadjusted actuals",
        keys="ticker pends anndats value",
        needed="pdicity",
        dated_by="anndats",
        wanted=_EPS | {"pdicity": ("ANN",), "curr_act": ("USD",)},
    ),
    "actpsumu_epsus": Layout(
        "ibes",
        "IBES unadjusted summary actuals",
        keys="ticker statpers fy0edats fy0a",
        dated_by="statpers",
        wanted=_EPS,
    ),
    "detu_epsus": Layout(
        "ibes",
        "IBES unadjusted detail",
        keys="ticker analys fpi fpedats anndats value",
        dated_by="anndats",
        wanted=_EPS | _ANNUAL,
    ),
    "ibcrsphist": Layout(
        "wrdsapps", "IBES-CRSP link", keys="ticker permno ncusip sdate", needed="edate", optional="score"
    ),
    "msf": Layout(
        "crsp",
        "CRSP monthly",
        keys="permno date",
        needed="ret prc cfacshr",
        optional="shrcd exchcd siccd",
        dated_by="date",
        more=_SIZE,
    ),
    "msenames": Layout("crsp", "CRSP names", keys="permno namedt", needed="nameendt shrcd exchcd siccd"),
    "msedist": Layout("crsp", "CRSP distributions", keys="permno exdt", needed="facshr"),
    "msedelist": Layout("crsp", "CRSP delistings", keys="permno dlstdt", needed="dlstcd dlret"),
    "msf_v2": Layout(
        "crsp",
        "CRSP monthly (CIZ)",
        keys="permno mthcaldt",
        needed="mthret mthprc mthcumfacshr",
        optional=_CIZ_CODES,
        dated_by="mthcaldt",
        more=(*_SIZE, "mthdelflg"),
    ),
    "stksecurityinfohist": Layout(
        "crsp", "CRSP names (CIZ)", keys="permno secinfostartdt", needed=f"secinfoenddt {_CIZ_CODES}"
    ),
    "stkdistributions": Layout("crsp", "CRSP distributions (CIZ)", keys="permno disexdt", needed="disfacshr"),
    "stkdelists": Layout(
        "crsp", "CRSP delistings (CIZ)", keys="permno delistingdt", needed="delactiontype delreasontype delret"
    ),
    "ccmxpf_linktable": Layout(
        "crsp",
        "CRSP-Compustat link",
        keys="gvkey lpermno linkdt",
        needed="linkenddt linktype linkprim",
        wanted={"linkprim": ("P", "C")},
    ),
    "funda": Layout(
        "comp",
        "Compustat annual",
        keys="gvkey datadate",
        needed="fyear at xrd capx dltis dltr",
        optional="sich",
        dated_by="datadate",
        wanted=_STANDARD | {"curcd": ("USD",)},
        more=ITEMS,
    ),
    "fundq": Layout(
        "comp",
        "Compustat quarterly",
        keys="gvkey datadate rdq",
        dated_by="datadate",
        wanted=_STANDARD,
        more=QUARTERLY_ITEMS,
    ),
    "firm_ratio": Layout(
        "wrdsapps_finratio",
        "Financial ratios",
        keys="permno public_date",
        needed=" ".join(RATIOS),
        dated_by="public_date",
    ),
    "backgrounds": Layout("", "Analysts' backgrounds", keys="analys technical"),
    "degrees": Layout("", "Analysts' degrees and skills", keys="analys", optional="degree field major skills year"),
    "technical_fields": Layout("", "Technical fields", keys="name", needed="technical", optional="kind"),
}
CRSP_TABLES = {
    "legacy": CrspTables("msf", "msenames", "msedist", "msedelist"),
    "ciz": CrspTables("msf_v2", "stksecurityinfohist", "stkdistributions", "stkdelists"),
}
OPTIONAL = {"actpsumu_epsus", "detu_epsus", "fundq", "msedist", "msedelist", "stkdistributions", "stkdelists"}
