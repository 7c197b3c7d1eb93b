"""The market as IBES, CRSP, Compustat and WRDS would have recorded it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fbrun_sources.wrds.layouts import COMMON_STOCK, RATIOS, STANDARD_FORMAT
from fbrun_sources.wrds.simulation.market import DAY, Market, end_of
from fbrun_sources.wrds.simulation.stocks import statements

Tables = Iterator[tuple[str, pd.DataFrame]]
_ANALYSTS = 60


def ibes(market: Market) -> Tables:
    views, random, firms = market.views(), market.random, market.firms[market.firms.is_covered]
    names = {"ticker": views.ticker, "cusip": views.cusip, "statpers": views.origin, "measure": "EPS"}
    targets = {"fpi": views.horizon.astype("str"), "fpedats": end_of(views.period)}
    median = views.view + views["size"] * random.normal(0, 0.02, len(views))
    summary = pd.DataFrame(
        names | targets | {"curcode": "USD", "meanest": views.view / views.shares, "medest": median / views.shares}
    )
    summary["numest"], summary["stdev"] = 4 + views.firm % 5, 0.1 * views["size"] * views.noise / views.shares
    growth = summary[views.horizon == 1].assign(fpi="0", fpedats=np.datetime64("NaT", "s"), meanest=2.0, medest=2.0)
    yield (
        "statsumu_epsus",
        pd.concat([growth.astype(summary.dtypes), summary, summary[::97].assign(fpi="6"), summary[::991]]),
    )
    last = {"fy0edats": end_of(views.last_period.astype(int)), "fy0a": views.last_eps / views.shares}
    yield "actpsumu_epsus", pd.DataFrame(names | last)[views.horizon == 1]

    years = market.years.join(firms.drop(columns="rate"), on="firm", how="inner")
    years = years[(years.announced <= market.end) & (random.random(len(years)) > 0.02)]  # some are in the summary only
    annual = years[["ticker", "cusip"]].assign(
        pends=end_of(years.period), measure="EPS", pdicity="ANN", anndats=years.announced
    )
    annual["value"] = years.eps / market.shares(years.firm, years.announced)
    yield "actu_epsus", pd.concat([annual, annual.assign(pdicity="QTR", value=annual.value / 4)])

    # Each firm has six analysts, of whom one revises each month. A third have no known background.
    made = views[views.horizon < 3]
    analyst, dates = (7 * made.firm + made.month % 6) % _ANALYSTS, made.origin - random.integers(0, 10, len(made)) * DAY
    value = (made.view + made["size"] * random.normal(0, 0.1, len(made))) / market.shares(made.firm, dates)
    detail = {"ticker": made.ticker, "analys": 100 + analyst, "fpi": made.horizon.astype("str"), "measure": "EPS"}
    yield "detu_epsus", pd.DataFrame(detail | {"fpedats": end_of(made.period), "anndats": dates, "value": value})
    known = np.flatnonzero(np.arange(_ANALYSTS) % 3 < 2)
    yield "backgrounds", pd.DataFrame({"analys": 100 + known, "technical": known % 3})
    spans: dict[str, Any] = {
        "ncusip": firms.cusip,
        "sdate": firms.listed,
        "edate": firms.delisted.clip(upper=market.end),
        "score": 1,
    }
    yield "ibcrsphist", firms[["ticker", "permno"]].assign(**spans)


def crsp(market: Market, layout: str) -> Tables:
    rows, random, firms = market.months(market.firms), market.random, market.firms
    dates = np.busday_offset(end_of(rows.month).astype("datetime64[D]"), 0, "backward").astype("datetime64[s]")
    worth, returns = market.prices(rows, dates)
    shares, gone = market.shares(rows.firm, dates), dates > rows.delisted
    price, stocks = (
        (worth / shares).mask(gone),
        rows[["permno"]].assign(permco=rows.permno + 40_000, shrout=1000 * rows.outstanding * shares),
    )
    factor = market.shares(rows.firm, np.full(len(rows), market.end)) / shares
    ends, splits = firms.delisted.clip(upper=market.end), market.splits
    split_permnos, leavers = firms.permno[splits.firm].to_numpy(), firms[firms.delisted < market.end]
    if layout == "ciz":
        # A delisting return is missing (M), or in stkdelists alone (G), or in the monthly file too (A).
        final = returns.where(returns >= -1)
        flags = np.select([~gone, final.isna(), rows.permno % 3 == 0], ["N", "M", "G"], "A")
        held = returns.mask(np.isin(flags, ["M", "G"]))
        yield "msf_v2", stocks.assign(mthcaldt=dates, mthret=held, mthprc=price, mthcumfacshr=factor, mthdelflg=flags)
        delistings = rows[["permno"]].assign(
            delistingdt=rows.delisted,
            delactiontype=np.where(returns < 0, "GDR", "MER"),
            delreasontype=np.where(returns < 0, "LP", "UNAV"),
            delret=final,
        )
        yield "stkdelists", delistings[gone]
        codes: dict[str, Any] = {name: values[0] for name, values in COMMON_STOCK.items()} | {
            "usincflg": np.where(firms.is_common, "Y", "N")
        }
        yield (
            "stksecurityinfohist",
            firms[["permno"]].assign(secinfostartdt=firms.listed, secinfoenddt=ends, siccd=firms.sic, **codes),
        )
        yield (
            "stkdistributions",
            pd.DataFrame({"permno": split_permnos, "disexdt": splits.date, "disfacshr": splits.ratio - 1}),
        )
        return
    midpoints = np.where(random.random(len(rows)) < 0.05, -1, 1)
    yield (
        "msf",
        stocks.assign(
            date=dates, ret=returns.mask(gone, -66), prc=price * midpoints, cfacshr=np.where(gone, 0, factor)
        ),
    )
    codes = {"shrcd": np.where(firms.is_common, 11, 12), "exchcd": 1 + firms.permno % 3, "siccd": firms.sic}
    yield "msenames", firms[["permno"]].assign(namedt=firms.listed, nameendt=ends, **codes)
    endings: dict[str, Any] = {"dlstdt": rows.delisted, "dlstcd": np.where(returns < 0, 552, 233), "dlret": returns}
    yield "msedelist", rows[["permno"]].assign(**endings)[gone]
    payouts = pd.DataFrame({"permno": leavers.permno, "exdt": leavers.delisted, "facshr": -1.0})
    yield (
        "msedist",
        pd.concat([pd.DataFrame({"permno": split_permnos, "exdt": splits.date, "facshr": splits.ratio - 1}), payouts]),
    )


def compustat(market: Market) -> Tables:
    firms = market.firms
    years = market.years[market.years.announced <= market.end].join(firms.drop(columns="rate"), on="firm")
    items = statements(years, market.random).assign(
        csho=years.outstanding * market.shares(years.firm, end_of(years.period))
    )
    assets = items["at"]
    keys = years[["gvkey"]].assign(datadate=end_of(years.period), **STANDARD_FORMAT)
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
        ibq, ends = items.ib / 4 + noise, end_of(years.period - left)
        flows = {"ibq": ibq, "epspxq": ibq / items.csho, "saleq": items.sale / 4, "dpq": items.dp / 4}
        balances = {f"{name}q": items[name] for name in ("at", "ceq", "che", "lt", "csho")}
        yield keys.assign(datadate=ends, rdq=ends + 35 * DAY if left else years.announced, **flows, **balances)


def treasury(market: Market) -> Tables:
    months = np.arange(market.first_month, market.last_month + 1)
    yields = 3.5 + 0.5 * np.sin(months / 40)
    yield "GS10", pd.DataFrame({"observation_date": end_of(months - 1) + DAY, "GS10": yields.round(2)})


def ratios(market: Market) -> Tables:
    """A few follow from the accounts. The others are noise that loads on profitability."""
    rows, random, years = market.months(market.firms), market.random, market.years
    rows = rows.assign(year=market.reported(rows.firm, end_of(rows.month - 1)).year)
    rows = rows.merge(years[["firm", "year"]].reset_index(names="place"), on=["firm", "year"])
    real = {
        "roa": years.roa,
        "bm": years.book / years.price,
        "ptb": years.price / years.book,
        "debt_at": years.leverage,
    }
    real |= {
        "pe_exi": years.price / years.eps,
        "rd_sale": years.rd,
        "divyield": (0.3 * years.eps / years.price).clip(lower=0),
    }
    table = {"permno": rows.permno.to_numpy(), "public_date": end_of(rows.month)}
    for name in RATIOS:
        yearly = real.get(
            name, np.exp(random.normal() * years.roa + 0.4 * random.standard_t(5, len(years)).clip(-12, 12))
        )
        table[name] = yearly.mask(random.random(len(years)) < 0.04).round(3).to_numpy()[rows.place]
    yield "firm_ratio", pd.DataFrame(table, copy=False)


def real_time(market: Market) -> Tables:
    """Each vintage revises the past a little, and ends with the last period then published."""
    for file, series, step, every in (
        ("ROUTPUTQvQd", "ROUTPUT", 3, 3),
        ("RCONQvQd", "RCON", 3, 3),
        ("iptMvMd", "IPT", 1, 1),
        ("rucQvMd", "RUC", 1, 3),
    ):
        starts = np.arange(market.first_month - 24, market.last_month, step)
        path = np.exp(np.cumsum(market.random.normal(0.002 * step * (series != "RUC"), 0.01, len(starts)))) * 6
        table = {
            "DATE": [
                f"{1970 + at // 12}:" + (f"Q{at % 12 // 3 + 1}" if step == 3 else f"{at % 12 + 1:02}") for at in starts
            ]
        }
        for at in range(market.first_month - 3 + every // 2, market.last_month + 1, every):
            name = f"{series}{(1970 + at // 12) % 100:02}" + (
                f"Q{at % 12 // 3 + 1}" if every == 3 else f"M{at % 12 + 1}"
            )
            table[name] = np.where(
                starts + step <= at, path * market.random.lognormal(0, 0.002, len(path)), np.nan
            ).tolist()
        yield file, pd.DataFrame(table)


def industry_ranges(market: Market) -> str:
    """In the layout of Kenneth French's file, but not his classification."""
    codes = np.unique(market.firms.sic // 100)
    return "".join(
        f"{at:2} Sim{at}  Simulated\n          {code}00-{code}99 Simulated\n\n" for at, code in enumerate(codes, 1)
    )
