"""The WRDS builder on a few firms that are worked out line by line, apart from the simulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
import fbrun_sources
from fbrun_sources.wrds.layouts import RATIOS

# NA (permno 1) splits 2-for-1 on 25 March 2001, after that month's consensus. It reports 2000 on 10 February.
# BANK (2) is financial, delists before its 2001 earnings come out, and has its 2000 earnings in the summary only.
# ADR (3) is no common stock. LOST has no link, and NA's April row under another CUSIP has none either.
FILES = {
    "statsumu_epsus": """TICKER,CUSIP,STATPERS,MEASURE,FPI,FPEDATS,CURCODE,MEANEST,MEDEST
NA,12345E10,20010118,EPS,1,20001231,USD,2.9,2.8
NA,12345E10,20010118,EPS,2,20011231,USD,4.0,4.1
NA,12345E10,20010215,EPS,1,20011231,USD,4.2,4.3
NA,12345E10,20010215,EPS,2,20021231,USD,5.0,5.1
NA,12345E10,20010215,EPS,6,20010331,USD,1.0,1.0
NA,12345E10,20010315,EPS,1,20011231,USD,4.4,4.5
NA,12345E10,20010419,EPS,1,20011231,USD,2.3,2.4
NA,99999999,20010517,EPS,1,20011231,USD,9.9,9.9
BANK,00123410,20010215,EPS,1,20011231,USD,1.0,1.1
BANK,00123410,20010315,EPS,1,20011231,CAD,7.0,7.0
ADR,55555510,20010215,EPS,1,20011231,USD,1.0,1.0
LOST,77777710,20010215,EPS,1,20011231,USD,1.0,1.0""",
    "actu_epsus": """TICKER,PENDS,PDICITY,ANNDATS,VALUE
NA,19991231,ANN,20000210,2.0
NA,20001231,ANN,20010210,3.0
NA,20001231,QTR,20010210,0.7
NA,20011231,ANN,20020212,2.5
BANK,20011231,ANN,20020130,0.8""",
    "actpsumu_epsus": """TICKER,STATPERS,FY0EDATS,FY0A
NA,20010215,20001231,3.3
BANK,20010215,20001231,0.9
BANK,20010315,20001231,0.9""",
    "ibcrsphist": """TICKER,PERMNO,NCUSIP,sdate,edate,SCORE
NA,1,12345E10,01JAN1999,31DEC2002,1
BANK,2,123410,01JAN1999,15JUN2001,1
ADR,3,55555510,01JAN1999,31DEC2002,1
LOST,,77777710,01JAN1999,31DEC2002,6""",
    "msf": """PERMNO,date,SHRCD,EXCHCD,SICCD,RET,PRC,CFACSHR
1,2000-01-31,11,1,3674,0.01,30,2
1,2000-12-29,11,1,3674,C,40,2
1,2001-01-31,11,1,3674,0.10,-44,2
1,2001-02-28,11,1,3674,-66,50,2
1,2001-03-30,11,1,3674,0.04,26,1
1,2002-02-28,11,1,3674,0.02,28,1
2,2001-01-31,10,3,Z,0.05,10,1
2,2001-06-29,10,3,Z,B,,0
3,2001-01-31,31,1,2834,0.05,10,1""",
    "msedist": "PERMNO,EXDT,FACSHR\n1,20010120,0\n1,20010325,1\n2,20010615,-1",
    "ccmxpf_linktable": """gvkey,LPERMNO,LINKTYPE,LINKPRIM,LINKDT,LINKENDDT
001690,1,LC,P,19900101,E
009999,1,LC,J,19900101,E
002000,2,LU,C,19900101,20010615""",
    "funda": """gvkey,datadate,fyear,indfmt,datafmt,popsrc,consol,curcd,sich,at,xrd,capx,dltis,dltr
001690,1995-12-31,1995,INDL,STD,D,C,USD,,50,1,1,1,1
001690,1999-12-31,1999,INDL,STD,D,C,USD,7372,200,10,30,8,12
001690,2000-12-31,2000,INDL,STD,D,C,USD,7372,400,80,80,80,0
002000,1999-12-31,1999,FS,STD,D,C,USD,6020,1,1,1,1,1
002000,1999-12-31,1999,INDL,STD,D,C,USD,6020,1000,,20,50,10""",
    "firm_ratio": pd.DataFrame(
        {"permno": 1, "public_date": ["2001-01-31", "2001-02-28", "2001-03-31"], **dict.fromkeys(RATIOS, 0.5)}
        | {"roa": [0.1, 0.2, 0.3], "ps": 4, "divyield": "2.5%"}
    ).to_csv(index=False),
    "detu_epsus": """TICKER,ANALYS,FPI,FPEDATS,ANNDATS,VALUE
NA,7,2,20011231,20000601,9.0
NA,7,1,20011231,20010212,4.0
NA,8,1,20011231,20010214,5.0
NA,8,1,20011231,20010401,2.2
NA,9,1,20011231,20010216,3.0
NA,10,1,20011231,20010201,99.0""",
    "backgrounds": "analys,technical\n7,1\n8,yes\n9,0",
    "ROUTPUTQvQd": "DATE,ROUTPUT00Q4,ROUTPUT01Q1\n2000:Q2,100,200\n2000:Q3,102,202\n2000:Q4,#N/A,208",
    "RCONQvQd": "DATE,RCON00Q4,RCON01Q1\n2000:Q2,50,50\n2000:Q3,51,51\n2000:Q4,#N/A,52",
    "iptMvMd": "DATE,IPT00M12,IPT01M1,IPT01M2\n2000:10,10,10,10\n2000:11,11,11,11\n"
    "2000:12,#N/A,12,13\n2001:01,#N/A,#N/A,14",
    "rucQvMd": "DATE,RUC00Q4,RUC01Q1\n2000:10,3.9,4.0\n2000:11,#N/A,4.1\n2001:01,#N/A,4.2",
}


@pytest.fixture(autouse=True)
def files(empty_folder):
    for name, text in FILES.items():
        Path(f"{name}.csv").write_text(text)


def built(**options):
    description = fbrun.check("wrds", options={f"wrds.{key}": value for key, value in options.items()})
    table = description.table
    return table.set_index([table.permno, table.origin.dt.month, table.horizon]), description


def assert_near(values, expected):
    np.testing.assert_allclose(np.asarray(values, float), expected)


def test_forecasts_actuals_and_last_earnings_are_on_the_origins_share_basis():
    panel, _ = built()
    firm = panel.loc[1]
    assert list(firm.index) == [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (4, 1)]
    assert_near(firm.share_factor, [2, 2, 2, 2, 2, 1])
    assert_near(firm.analysts, [2.9, 4.0, 4.2, 5.0, 4.4, 2.3])
    assert_near(firm.actual, [3.0, 5.0, 5.0, np.nan, 5.0, 2.5])
    # At every horizon it is the last one announced, not the one before the target.
    assert_near(firm.last_eps, [2.0, 2.0, 3.0, 3.0, 3.0, 1.5])
    assert_near(firm.prc, [40, 40, 44, 44, 50, 26])
    assert_near(firm.ret, [np.nan, np.nan, 0.1, 0.1, np.nan, 0.04])
    assert list(firm.announced.dt.strftime("%Y%m%d").iloc[:2]) == ["20010210", "20020212"]
    assert_near(built(consensus="median")[0].loc[1].consensus, [2.8, 4.1, 4.3, 5.1, 4.5, 2.4])


def test_the_change_in_investment_and_who_follows_whom():
    assert_near(built()[0].loc[1].investment_change.iloc[:3], [80 / 400 - 30 / 200, np.nan, np.nan])
    fbrun_sources.WRDS().load(inputs := fbrun.Inputs())
    followed = inputs.tables["coverage"].sort_values("analyst")
    assert followed[["analyst", "technical", "year", "age", "assets", "high_tech"]].to_numpy().tolist() == [
        [analyst, analyst < 9, 2001, 4, 200, 1] for analyst in (7, 8, 9)
    ]


def test_a_revision_across_the_split_is_on_one_basis():
    seen = []

    class Revisions(fbrun.EfficiencyTest):
        def needs(self):
            return fbrun.Needs(variables=["revision"])

        def run(self, sample):
            seen.append(sample.rows[["error", "revision"]].to_numpy())
            yield fbrun.Estimate(estimate=0)

    for origins in ("first", "last"):
        fbrun.run("wrds", forecasters="analysts", tests=Revisions(), origins=origins)
    assert_near(np.vstack(seen), [[5.0 - 4.2, 4.2 - 4.0], [2.5 - 2.3, 2.3 - 4.0 / 2]])


def test_predictors_are_those_public_at_the_origin():
    panel, description = built(per_share=True)
    firm = panel.loc[1].xs(1, level="horizon")
    assert len(description.columns.query("role == 'predictor'")) == 75 + 26
    assert_near(firm.roa, [np.nan, 0.1, 0.2, 0.3])
    assert_near(firm.loc[2, ["dividend_p", "sales_p", "invcap_p", "tot_debt_p", "ebit_p"]], [1.1, 11, 22, 11, 22])
    # Fiscal 2000 counts as public from 30 April.
    assert_near(firm.loc[4, ["rd", "investment", "debt_issuance", "age", "industry"]], [0.05, 0.15, -0.02, 4, 73])
    assert_near(built(accounts_lag=3)[0].loc[(1, 4, 1), ["rd", "age"]], [0.2, 5])
    assert_near(firm.gdp, np.log([102 / 100, 102 / 100, 208 / 202, 208 / 202]))
    assert_near(firm.production, np.log([11 / 10, 12 / 11, 14 / 13, 14 / 13]))
    assert_near(firm.unemployment, [3.9, 3.9, 4.2, 4.2])


def test_a_delisted_firm_keeps_its_outcome_and_every_lost_row_is_counted():
    panel, description = built()
    assert_near(panel.loc[(2, 2, 1), ["actual", "last_eps", "investment", "industry"]], [0.8, 0.9, 0.02, 60])
    summary = description.attrition.query("stage == 'IBES unadjusted summary'")
    assert list(zip(summary.lost, summary.left, strict=True)) == [(0, 12), (1, 11), (1, 10), (2, 8), (1, 7)]
    assert len(panel) == 7 and set(built(financials=False)[0].permno) == {1}


def test_each_kinds_consensus_takes_each_analysts_latest_fresh_forecast():
    firm = built()[0].loc[1]
    assert_near(firm.analysts_technical, [np.nan, np.nan, 4.5, np.nan, 4.5, (4.0 / 2 + 2.2) / 2])
    assert_near(firm.analysts_non_technical, [np.nan, np.nan, np.nan, np.nan, 3.0, 1.5])
    assert built(fresh_days=300)[0].analysts_technical[1, 1, 2] == 9


def test_degrees_give_the_same_consensus_as_stated_kinds_but_only_once_they_are_earned():
    stated = built()[0]
    Path("backgrounds.csv").unlink()
    Path("degrees.csv").write_text("analys,field,skills,year\n7,Statistics,,2000\n8,Law,AI,\n9,Physics,,2001")
    kinds = ["analysts_technical", "analysts_non_technical"]
    pd.testing.assert_frame_equal(built()[0][kinds], stated[kinds])
    assert_near(built(technical_skills=False)[0].loc[(1, 3, 1), kinds], [4.0, (5.0 + 3.0) / 2])


def test_links_that_are_live_when_their_table_ends_go_on():
    whole = built()[0]
    refreshed = FILES["ibcrsphist"].replace("31DEC2002", "28FEB2001")
    Path("ibcrsphist.csv").write_text(refreshed.replace("15JUN2001", "28FEB2001"))
    panel, description = built()
    pd.testing.assert_frame_equal(panel, whole)
    assert any("ends on 2001-02-28" in note and "links 2 later" in note for note in description.notes)
    Path("ibcrsphist.csv").write_text(refreshed)  # the table now runs to June, so NA's link really ended
    assert list(built()[0].loc[1].index) == [(1, 1), (1, 2), (2, 1), (2, 2)]


def test_a_split_without_a_date_is_not_guessed_at():
    Path("msedist.csv").unlink()
    panel, description = built()
    assert (3, 1) not in panel.loc[1].index and "undated split" in " ".join(description.attrition.step)
    assert_near(panel.loc[1].actual, [3.0, 5.0, 5.0, np.nan, 2.5])
    assert built(undated_splits="month_start")[0].actual[1, 3, 1] == 2.5


def test_industries_come_from_frenchs_ranges():
    Path("Siccodes49.txt").write_text(
        " 1 Agric  Farms\n   0100-0199 Crops\n\n36 Softw  Software\n   7370-7372 Programs\n"
    )
    assert built()[0].groupby(level="permno").industry.last().to_dict() == {1: 36, 2: 49}


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda: Path("funda.csv").unlink(), r"lacks these tables: funda \(Compustat annual\)"),
        (lambda: Path("comp.funda.csv").write_text(FILES["funda"]), "funda more than once"),
        (lambda: Path("rucQvMd.csv").unlink(), "Download the series ruc"),
        (lambda: Path("msf.csv").write_text(FILES["msf"].replace("CFACSHR", "CFACPR")), "no column 'cfacshr'"),
        (lambda: Path("msf.csv").write_text(FILES["msf"].replace("SHRCD", "X")), "no shrcd. Export it with them"),
        (lambda: Path("msf.csv").write_text(FILES["msf"].replace("-44", "4x")), "line 4, column 'PRC'"),
        (lambda: Path("msf.csv").write_text(FILES["msf"].replace("-44", "\uff14")), "line 4, column 'PRC'"),
        (lambda: Path("msf.csv").write_text(FILES["msf"].replace(",2\n", ",\n").replace(",1\n", ",\n")), "share basis"),
        (lambda: Path("msedist.csv").write_text("permno,exdt,facshr\n1,03/04/2001,1"), "--date-format"),
        (lambda: Path("backgrounds.csv").write_text("analys,technical\n7,1\n7,0"), "analyst 7 is of both kinds"),
        (lambda: Path("ibcrsphist.csv").write_text(FILES["ibcrsphist"].replace("1999", "2002")), "no link to CRSP"),
    ],
)
def test_refusals_name_the_cause(change, message):
    change()
    with pytest.raises(fbrun.InputError, match=message):
        built()
