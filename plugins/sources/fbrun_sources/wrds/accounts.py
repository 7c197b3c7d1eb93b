"""What firms' accounts say: Compustat's characteristics, industries, and WRDS's financial ratios."""

import re

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun.calendar import ANNUAL, MONTHLY
from fbrun_sources.folders import data_files
from fbrun_sources.wrds.joins import in_force, latest, looked_up
from fbrun_sources.wrds.layouts import RATIOS
from fbrun_sources.wrds.raw import Raw

CHARACTERISTICS = ("rd", "age", "investment", "debt_issuance")
_STALE_DAYS = 730
_OTHER_INDUSTRY = 49

# Each amount per share is an earlier one times a ratio, or divided by it.
PER_SHARE = {
    "dividend_p": "prc * divyield",
    "be_p": "prc / ptb",
    "sales_p": "prc / ps",
    "ocf_p": "prc / pcf",
    "fcf_ocf_p": "ocf_p * fcf_ocf",
    "gpm_p": "sales_p * gpm",
    "pbda_p": "sales_p * opmbd",
    "opmad_p": "sales_p * opmad",
    "ptpm_p": "sales_p * ptpm",
    "rd_p": "sales_p * rd_sale",
    "evm_p": "pbda_p * evm",
    "invcap_p": "sales_p / sale_invcap",
    "c_equity_p": "invcap_p * equity_invcap",
    "lt_debt_p": "invcap_p * debt_invcap",
    "tot_debt_p": "invcap_p * totdebt_invcap",
    "cur_debt_p": "tot_debt_p * short_debt",
    "interest_p": "tot_debt_p * int_totdebt",
    "ebit_p": "tot_debt_p / debt_ebitda",
    "total_asset_p": "sales_p / at_turn",
    "accrual_p": "total_asset_p * accrual",
    "liability_p": "total_asset_p * debt_assets",
    "cash_p": "liability_p * cash_lt",
    "cur_liability_p": "liability_p * curr_debt",
    "cur_asset_p": "cur_liability_p * curr_ratio",
    "inventory_p": "cur_asset_p * invt_act",
    "receivables_p": "cur_asset_p * rect_act",
}


def linked_gvkeys(raw: Raw, permnos: pd.DataFrame) -> pd.Series:
    """The gvkey that each row's permno was linked to at its origin."""
    name = "ccmxpf_linktable"
    links = raw.read(name).rename(columns={"lpermno": "permno"})
    links = raw.keep(links, links.linktype.str.startswith("L"), name, "linktype does not start with L")
    pairs = in_force(permnos, links, ["permno"], "linkdt", "linkenddt")
    pairs = pairs.sort_values(["linkprim", "gvkey"], ascending=[False, True])
    return pairs.gvkey[~pairs.index.duplicated()].reindex(permnos.index).astype(float)


def fiscal_years(raw: Raw, lag_months: int) -> pd.DataFrame:
    years = raw.unique(raw.read("funda"), ["gvkey", "datadate"], "funda").sort_values("datadate")
    assets = years["at"].where(years["at"] > 0)
    return years.assign(
        public=MONTHLY.last_day(MONTHLY.period_of(years.datadate) + lag_months),
        sich=years.get("sich", np.nan),
        rd=years.xrd / assets,
        age=years.fyear - years.groupby("gvkey").fyear.cummin(),
        investment=years.capx / assets,
        debt_issuance=(years.dltis - years.dltr) / assets,
    )


def read_reports(raw: Raw, more: tuple[str, ...] = ()) -> pd.DataFrame:
    reports = raw.read("fundq", more=more)
    return raw.unique(
        reports.assign(period=MONTHLY.period_ending_near(reports.datadate.to_numpy())),
        ["gvkey", "period"],
        "fundq",
        ["rdq"],
    )


def characteristics(years: pd.DataFrame, gvkey: pd.Series, origins: pd.Series) -> pd.DataFrame:
    """Each firm's characteristics in the last fiscal year that was public at the origin."""
    return latest(years, gvkey, origins, "public", _STALE_DAYS)[["sich", "at", *CHARACTERISTICS]].assign(gvkey=gvkey)


def investment_change(years: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """The change from the last fiscal year reported to the target's. It is not known at the origin."""
    dated = (
        years[["gvkey", "investment"]]
        .assign(period=MONTHLY.period_ending_near(years.datadate.to_numpy()))
        .drop_duplicates(["gvkey", "period"])
    )
    gvkeys = rows.gvkey.fillna(-1).astype(np.int64)
    target = looked_up(dated, rows.index, gvkey=gvkeys, period=rows.period)
    last = looked_up(dated, rows.index, gvkey=gvkeys, period=ANNUAL.later(rows.period, -rows.horizon))
    return target.investment - last.investment


def industries(raw: Raw, sic: pd.Series) -> pd.Series:
    files = data_files([raw.folder], "Siccodes49")
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    if not texts:
        if files:
            raise InputError(f"Unzip {files[0].name}, so that the folder holds Siccodes49.txt.")
        raw.inputs.ledger.note(
            "Industries are two-digit SIC codes. For Fama and French's 49, add their Siccodes49.txt."
        )
        return sic // 100
    raw.inputs.record(texts[0])
    by_code = np.full(10_000, _OTHER_INDUSTRY)
    industry = _OTHER_INDUSTRY
    for line in texts[0].read_text("latin-1").splitlines():
        if span := re.match(r"\s*(\d{4})-(\d{4})", line):
            by_code[int(span[1]) : int(span[2]) + 1] = industry
        elif heading := re.match(r"\s*(\d\d?) ", line):
            industry = int(heading[1])
    if (by_code == _OTHER_INDUSTRY).all():
        raise InputError(
            f"{texts[0].name} has no ranges such as 0100-0199. Download it again from Kenneth French's library."
        )
    return pd.Series(by_code[sic.where(sic.between(0, 9999), 0).astype(int)], sic.index)


def ratios(raw: Raw, origins: pd.DataFrame) -> pd.DataFrame:
    """The financial ratios dated the month before each origin."""
    wanted = (
        origins.permno.to_numpy() * 10_000 + MONTHLY.period_of(origins.origin) - 1
    )  # one number for a permno and a month

    def is_wanted(rows: pd.DataFrame) -> pd.Series:
        return (rows.permno * 10_000 + MONTHLY.period_of(rows.public_date)).isin(wanted)

    table = raw.read("firm_ratio", ("no forecast in the next month", is_wanted))
    table = raw.unique(table.assign(month=MONTHLY.period_of(table.public_date)), ["permno", "month"], "firm_ratio")
    matched = looked_up(table, origins.index, permno=origins.permno, month=MONTHLY.period_of(origins.origin) - 1)
    return matched[list(RATIOS)]


def per_share(ratios: pd.DataFrame, price: pd.Series) -> pd.DataFrame:
    amounts = {"prc": price}
    for name, formula in PER_SHARE.items():
        amount, operation, ratio = formula.split()
        divisor = ratios[ratio].where(ratios[ratio] != 0)
        amounts[name] = amounts[amount] * ratios[ratio] if operation == "*" else amounts[amount] / divisor
    return pd.DataFrame(amounts).drop(columns="prc")
