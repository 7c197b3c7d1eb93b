"""The market as IBES, CRSP, Compustat and WRDS would have recorded it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.layouts import COMMON_STOCK, RATIOS, STANDARD_FORMAT
from fbrun_sources.wrds.simulation.market import DAY, Market
from fbrun_sources.wrds.simulation.stocks import statements

Tables = Iterator[tuple[str, pd.DataFrame]]
_ANALYSTS = 60
# Each profile has a line for each degree: its name, its field, and any skills.
_TECHNICAL_PROFILES = (
    [("BS", "Electrical Engineering", "Valuation"), ("MBA", "Finance", None)],
    [("BA", "Economics", None), ("MS", "Statistics", "Equity Research; Python")],
    [("PhD", "Computational Biology", None)],
    [("BSc", "Applied Maths & Economics", "Machine Learning")],
    [("BBA", "Finance", "Valuation; Machine Learning")],
)
_OTHER_PROFILES = (
    [("BS", "Biology", "Equity Research"), ("MBA", None, None)],
    [("BA", "Economics (minor in Mathematics)", "Financial Modeling; Excel")],
    [("BBA", "Accounting", None), ("Certificate", "Data Science", None)],
    [("BA", "History", "Valuation")],
)


def ibes(market: Market) -> Tables:
    views = market.views()
    random = market.random
    firms = market.firms[market.firms.is_covered]
    names = {"ticker": views.ticker, "cusip": views.cusip, "statpers": views.origin, "measure": "EPS"}
    targets = {"fpi": views.horizon.astype("str"), "fpedats": MONTHLY.last_day(views.period)}
    median = views.view + views["size"] * random.normal(0, 0.02, len(views))
    summary = pd.DataFrame(
        names | targets | {"curcode": "USD", "meanest": views.view / views.shares, "medest": median / views.shares}
    )
    summary["numest"] = 4 + views.firm % 5
    summary["stdev"] = 0.1 * views["size"] * views.noise / views.shares
    # Rows that a reader must leave out: long-term growth, some quarterly forecasts, and some repeats.
    growth = summary[views.horizon == 1].assign(fpi="0", fpedats=np.datetime64("NaT", "s"), meanest=2.0, medest=2.0)
    quarterly = summary[::97].assign(fpi="6")
    repeats = summary[::991]
    yield "statsumu_epsus", pd.concat([growth.astype(summary.dtypes), summary, quarterly, repeats])
    last = {"fy0edats": MONTHLY.last_day(views.last_period.astype(int)), "fy0a": views.last_eps / views.shares}
    yield "actpsumu_epsus", pd.DataFrame(names | last)[views.horizon == 1]

    years = market.years.join(firms.drop(columns="rate"), on="firm", how="inner")
    years = years[(years.announced <= market.end) & (random.random(len(years)) > 0.02)]  # some are in the summary only
    annual = years[["ticker", "cusip"]].assign(
        pends=MONTHLY.last_day(years.period), measure="EPS", pdicity="ANN", anndats=years.announced
    )
    annual["value"] = years.eps / market.shares(years.firm, years.announced)
    yield "actu_epsus", pd.concat([annual, annual.assign(pdicity="QTR", value=annual.value / 4)])
    yield from _ibes_detail(market, views)
    spans: dict[str, Any] = {
        "ncusip": firms.cusip,
        "sdate": firms.listed,
        "edate": firms.delisted.clip(upper=market.end),
        "score": 1,
    }
    yield "ibcrsphist", firms[["ticker", "permno"]].assign(**spans)


def _ibes_detail(market: Market, views: pd.DataFrame) -> Tables:
    """Each firm has six analysts, of whom one revises each month. A third have no known background."""
    random = market.random
    views = views[views.horizon < 3]
    analyst = (7 * views.firm + views.month % 6) % _ANALYSTS
    dates = views.origin - random.integers(0, 10, len(views)) * DAY
    value = (views.view + views["size"] * random.normal(0, 0.1, len(views))) / market.shares(views.firm, dates)
    detail = {"ticker": views.ticker, "analys": 100 + analyst, "fpi": views.horizon.astype("str"), "measure": "EPS"}
    yield (
        "detu_epsus",
        pd.DataFrame(detail | {"fpedats": MONTHLY.last_day(views.period), "anndats": dates, "value": value}),
    )
    yield "degrees", _degrees()


def _degrees() -> pd.DataFrame:
    lines = []
    for analyst in range(_ANALYSTS):
        if analyst % 3 < 2:
            profiles = _TECHNICAL_PROFILES if analyst % 3 else _OTHER_PROFILES
            lines += [(100 + analyst, *degree) for degree in profiles[analyst // 3 % len(profiles)]]
    return pd.DataFrame(lines, columns=["analys", "degree", "field", "skills"])


def crsp(market: Market, layout: str) -> Tables:
    rows = market.months(market.firms)
    dates = np.busday_offset(MONTHLY.last_day(rows.month).astype("datetime64[D]"), 0, "backward").astype(
        "datetime64[s]"
    )
    worth, returns = market.prices(rows, dates)
    shares = market.shares(rows.firm, dates)
    gone = dates > rows.delisted
    rows = rows.assign(
        permco=rows.permno + 40_000,
        shrout=1000 * rows.outstanding * shares,
        date=dates,
        ret=returns,
        price=(worth / shares).mask(gone),
        factor=market.shares(rows.firm, np.full(len(rows), market.end)) / shares,
        gone=gone,
    )
    return _ciz(market, rows) if layout == "ciz" else _legacy(market, rows)


def _ciz(market: Market, rows: pd.DataFrame) -> Tables:
    firms = market.firms
    # A delisting return is missing (M), or in stkdelists alone (G), or in the monthly file too (A).
    final = rows.ret.where(rows.ret >= -1)
    flags = np.select([~rows.gone, final.isna(), rows.permno % 3 == 0], ["N", "M", "G"], "A")
    monthly = rows[["permno", "permco", "shrout"]].assign(
        mthcaldt=rows.date,
        mthret=rows.ret.mask(np.isin(flags, ["M", "G"])),
        mthprc=rows.price,
        mthcumfacshr=rows.factor,
        mthdelflg=flags,
    )
    yield "msf_v2", monthly

    delistings = rows[["permno"]].assign(
        delistingdt=rows.delisted,
        delactiontype=np.where(rows.ret < 0, "GDR", "MER"),
        delreasontype=np.where(rows.ret < 0, "LP", "UNAV"),
        delret=final,
    )
    yield "stkdelists", delistings[rows.gone]

    codes: dict[str, Any] = {name: values[0] for name, values in COMMON_STOCK.items()}
    codes["usincflg"] = np.where(firms.is_common, "Y", "N")
    ends = firms.delisted.clip(upper=market.end)
    names = firms[["permno"]].assign(secinfostartdt=firms.listed, secinfoenddt=ends, siccd=firms.sic, **codes)
    yield "stksecurityinfohist", names
    yield "stkdistributions", _splits(market).rename(columns={"exdt": "disexdt", "facshr": "disfacshr"})


def _legacy(market: Market, rows: pd.DataFrame) -> Tables:
    firms = market.firms
    signs = np.where(market.random.random(len(rows)) < 0.05, -1, 1)  # a negative price is a bid-ask midpoint
    monthly = rows[["permno", "permco", "shrout", "date"]].assign(
        ret=rows.ret.mask(rows.gone, -66), prc=rows.price * signs, cfacshr=np.where(rows.gone, 0, rows.factor)
    )
    yield "msf", monthly

    names = firms[["permno"]].assign(
        namedt=firms.listed,
        nameendt=firms.delisted.clip(upper=market.end),
        shrcd=np.where(firms.is_common, 11, 12),
        exchcd=1 + firms.permno % 3,
        siccd=firms.sic,
    )
    yield "msenames", names

    delistings = rows[["permno"]].assign(dlstdt=rows.delisted, dlstcd=np.where(rows.ret < 0, 552, 233), dlret=rows.ret)
    yield "msedelist", delistings[rows.gone]

    leavers = firms[firms.delisted < market.end]
    payouts = pd.DataFrame({"permno": leavers.permno, "exdt": leavers.delisted, "facshr": -1.0})
    yield "msedist", pd.concat([_splits(market), payouts])


def _splits(market: Market) -> pd.DataFrame:
    splits = market.splits
    permnos = market.firms.permno[splits.firm].to_numpy()
    return pd.DataFrame({"permno": permnos, "exdt": splits.date, "facshr": splits.ratio - 1})


def compustat(market: Market) -> Tables:
    firms = market.firms
    years = market.years[market.years.announced <= market.end].join(firms.drop(columns="rate"), on="firm")
    items = statements(years, market.random).assign(
        csho=years.outstanding * market.shares(years.firm, MONTHLY.last_day(years.period))
    )
    assets = items["at"]
    keys = years[["gvkey"]].assign(datadate=MONTHLY.last_day(years.period), **STANDARD_FORMAT)
    flows = {
        "xrd": years.rd,
        "capx": years.investment,
        "dltis": years.debt_issuance.clip(lower=0),
        "dltr": (-years.debt_issuance).clip(lower=0),
    }
    funda = keys.join(items).assign(
        fyear=years.year,
        curcd="USD",
        sich=years.sic.where(years.year > 1986),
        **{name: share * assets for name, share in flows.items()},
    )
    # Financial firms come again in a format of their own, and restated summaries in another.
    others = [
        funda[years.sic // 1000 == 6].assign(indfmt="FS", at=1.0),
        funda[::7].assign(datafmt="SUMM_STD", capx=0.0),
    ]
    yield "funda", pd.concat([*others, funda])
    yield "fundq", pd.concat(_quarters(market, years, keys, items))
    spans = {"linkdt": firms.listed, "linkenddt": firms.delisted.where(firms.delisted < market.end)}
    yield "ccmxpf_linktable", firms[["gvkey"]].assign(lpermno=firms.permno, linktype="LC", linkprim="P", **spans)


def _quarters(market: Market, years: pd.DataFrame, keys: pd.DataFrame, items: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each quarter has a noisy fourth of the year's flows. The first three come out 35 days after they end."""
    for left in (9, 6, 3, 0):
        noise = market.random.normal(0, 0.1, len(years)) * years["size"] * years.outstanding
        ibq = items.ib / 4 + noise
        ends = MONTHLY.last_day(years.period - left)
        flows = {"ibq": ibq, "epspxq": ibq / items.csho, "saleq": items.sale / 4, "dpq": items.dp / 4}
        balances = {f"{name}q": items[name] for name in ("at", "ceq", "che", "lt", "csho")}
        yield keys.assign(datadate=ends, rdq=ends + 35 * DAY if left else years.announced, **flows, **balances)


def treasury(market: Market) -> Tables:
    months = np.arange(market.first_month, market.last_month + 1)
    yields = 3.5 + 0.5 * np.sin(months / 40)
    yield "GS10", pd.DataFrame({"observation_date": MONTHLY.first_day(months), "GS10": yields.round(2)})


def ratios(market: Market) -> Tables:
    """A few follow from the accounts. The others are noise that loads on profitability."""
    rows = market.months(market.firms)
    random = market.random
    years = market.years
    rows = rows.assign(year=market.reported(rows.firm, MONTHLY.last_day(rows.month - 1)).year)
    rows = rows.merge(years[["firm", "year"]].reset_index(names="place"), on=["firm", "year"])
    real = {
        "roa": years.roa,
        "bm": years.book / years.price,
        "ptb": years.price / years.book,
        "debt_at": years.leverage,
        "pe_exi": years.price / years.eps,
        "rd_sale": years.rd,
        "divyield": (0.3 * years.eps / years.price).clip(lower=0),
    }
    table = {"permno": rows.permno.to_numpy(), "public_date": MONTHLY.last_day(rows.month)}
    for name in RATIOS:
        noise = np.exp(random.normal() * years.roa + 0.4 * random.standard_t(5, len(years)).clip(-12, 12))
        yearly = real.get(name, noise)
        table[name] = yearly.mask(random.random(len(years)) < 0.04).round(3).to_numpy()[rows.place]
    yield "firm_ratio", pd.DataFrame(table, copy=False)


def real_time(market: Market) -> Tables:
    yield "ROUTPUTQvQd", _vintages(market, "ROUTPUT", period_months=3, vintage_months=3)
    yield "RCONQvQd", _vintages(market, "RCON", period_months=3, vintage_months=3)
    yield "iptMvMd", _vintages(market, "IPT", period_months=1, vintage_months=1)
    yield "rucQvMd", _vintages(market, "RUC", period_months=1, vintage_months=3)


def _vintages(market: Market, series: str, period_months: int, vintage_months: int) -> pd.DataFrame:
    """Each vintage revises the past a little, and ends with the last period then published."""
    starts = np.arange(market.first_month - 24, market.last_month, period_months)
    drift = 0.0 if series == "RUC" else 0.002 * period_months
    path = np.exp(np.cumsum(market.random.normal(drift, 0.01, len(starts)))) * 6
    table: dict[str, Any] = {"DATE": []}
    for date in pd.DatetimeIndex(MONTHLY.first_day(starts)):
        table["DATE"].append(f"{date.year}:Q{date.quarter}" if period_months == 3 else f"{date:%Y:%m}")
    # A quarter's vintage is from its middle month.
    months = np.arange(market.first_month - 3 + vintage_months // 2, market.last_month + 1, vintage_months)
    for month, date in zip(months, pd.DatetimeIndex(MONTHLY.first_day(months)), strict=True):
        part = f"Q{date.quarter}" if vintage_months == 3 else f"M{date.month}"
        revised = path * market.random.lognormal(0, 0.002, len(path))
        table[f"{series}{date:%y}{part}"] = np.where(starts + period_months <= month, revised, np.nan)
    return pd.DataFrame(table)


def industry_ranges(market: Market) -> str:
    """In the layout of Kenneth French's file, but not his classification."""
    text = ""
    for number, code in enumerate(np.unique(market.firms.sic // 100), start=1):
        text += f"{number:2} Sim{number}  Simulated\n          {code}00-{code}99 Simulated\n\n"
    return text
