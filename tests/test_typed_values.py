"""Dates, labels and frames mean the same in every format."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import fbrun
from fbrun.data.files.opening import read_table
from fbrun.data.formulas.formula import Formula
from support import ROLES, TABLE, forecast_table, history, one

WALK = {"forecasters": "random_walk", "tests": "accuracy"}
DAYS = pd.Series(pd.to_datetime(["2004-12-31", "2005-01-01", "2008-12-31", "2009-02-13", None]))
WRITTEN = {
    "typed": DAYS,
    "afternoon": DAYS + pd.Timedelta(hours=15),
    "objects": DAYS.dt.date,
    "integers": DAYS.dt.strftime("%Y%m%d").astype(float),
    **{layout: DAYS.dt.strftime(layout) for layout in ("%Y-%m-%d", "%d%b%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d")},
}
SELECTED = {
    "d >= '2005-01-01'": [0, 1, 1, 1],
    "d <= '2008-12-31'": [1, 1, 1, 0],
    "'2005' <= d <= '2008'": [0, 1, 1, 0],
    "d == '2008Q4'": [0, 0, 1, 0],
    "d > 20050101": [0, 0, 1, 1],
    "d >= 2005": [0, 1, 1, 1],
    "d in ('2004', '2009-02')": [1, 0, 0, 1],
    "later - d > 30": [1, 1, 0, 0],
    "later > d": [1, 1, 1, 0],
}


def evaluated(text, **columns):
    return Formula(text, fbrun.Table.of(pd.DataFrame(columns), "table")).values.tolist()


@pytest.mark.parametrize("written", WRITTEN)
def test_dates_compare_as_dates(written):
    for text, expected in SELECTED.items():
        *found, blank = evaluated(text, d=WRITTEN[written], later="2009-01-15")
        assert found == expected and np.isnan(blank), text


def test_numbers_in_quotes_compare_as_numbers_and_codes_keep_their_zeros():
    assert evaluated("at > '100'", at=["99", "101", "1000"]) == [0, 1, 1]
    assert evaluated("gvkey == '001690'", gvkey=[1690.0, 12.0]) == [1, 0]
    assert evaluated("gvkey == '001690'", gvkey=["001690", "1690"]) == [1, 0]
    assert evaluated("fyear >= '2005-01-01'", fyear=[2004, 2005]) == [0, 1]


@pytest.mark.parametrize(
    "text, message",
    [
        ("sector != 'finance'", "No row of table has the sector 'finance'. Did you mean 'Finance'"),
        ("sector not in ('Finance', 'Mining')", "has the sector 'Mining'"),
        ("d >= 2005-12-31", "would be arithmetic"),
        ("d >= '01/02/2005'", "cannot be '01/02/2005'"),
        ("sector >= '2005-01-01'", "is not a date"),
    ],
)
def test_comparisons_that_cannot_mean_what_they_say_are_refused(text, message):
    with pytest.raises(fbrun.InputError, match=message):
        evaluated(text, sector=["Finance", "Energy"], d=["2005-01-01", "2006-01-01"])


def test_statas_value_labels_work_in_filters_and_name_groups():
    frame = history().assign(sector=lambda rows: rows.industry.map({"I0": "Energy", "I1": "Finance", "I2": "Tech"}))
    frame.astype({"sector": "category", "firm": "category"}).to_stata("firms.dta", write_index=False)
    settings = {"splits": "by", "options": {"by.column": "sector"}, **ROLES, **WALK}
    expected = fbrun.run(frame, filters="sector != 'Finance'", **settings)
    for text in ("sector != 'Finance'", "sector != 1"):
        results = fbrun.run("firms.dta", filters=text, **settings)
        assert results.forecasts.equals(expected.forecasts)
        assert one(results, term="mse", group="Tech").n == one(expected, term="mse", group="Tech").n == 180


ENDS = pd.Series(pd.to_datetime(["1959-12-31", "2015-06-30"]))
SINCE_1960 = (ENDS - pd.Timestamp("1960")).dt.days.astype(float)


@pytest.mark.parametrize(
    "suffix, display, stored",
    [
        *(("dta", display, SINCE_1960) for display in ("%td", "%tdnn/dd/CCYY", "%tdCCYYNNDD", "%dD_m_Y", "%-td")),
        *(("dta", display, SINCE_1960 * 86_400_000) for display in ("%tc", "%tcCCYY-NN-DD_HH:MM")),
        ("dta", "%th", [-1.0, 110.0]),
        ("dta", "%tqCCYY!qq", [-1.0, 221.0]),
        ("dta", "%tmMon_CCYY", [-1.0, 665.0]),
        *(("xpt", display, SINCE_1960) for display in ("MONYY7.", "YYMMN6.", "YYQ6.", "DATE9.", "WORDDATE18.")),
        ("xpt", "DTMONYY7.", SINCE_1960 * 86_400),
    ],
)
def test_stata_and_sas_dates_in_any_display_format(suffix, display, stored, tmp_path):
    write, path = pyreadstat.write_dta if suffix == "dta" else pyreadstat.write_xport, tmp_path / f"dates.{suffix}"
    write(pd.DataFrame({"d": stored}), path, variable_format={"d": display})
    assert list(read_table(path, ["d"], fbrun.Dataset()).dates("d").dates) == list(ENDS)


def test_day_numbers_are_excels_unless_they_could_be_anothers(tmp_path):
    frame = history()[["firm", "fyend", "eps"]]
    expected = fbrun.run(frame, **ROLES, **WALK).forecasts
    excel, sas = (frame.assign(fyend=(frame.fyend - pd.Timestamp(zero)).dt.days) for zero in ("1899-12-30", "1960"))
    excel.to_excel("firms.xlsx", index=False)
    pd.testing.assert_frame_equal(fbrun.run("firms.xlsx", **ROLES, **WALK).forecasts, expected)
    with pytest.raises(fbrun.InputError, match="--date-format excel, sas or stata"):
        fbrun.run(sas, **ROLES, **WALK)
    assert fbrun.run(sas, date_format="sas", **ROLES, **WALK).forecasts.equals(expected)


def test_merged_cells_hold_their_value_on_every_row():
    table, roles = forecast_table(firms=10), {"given": "consensus", "known_at": "announced", **TABLE}
    table.sort_values(["firm", "origin"]).set_index(["firm", "origin", "target"]).to_excel("merged.xlsx")
    found, expected = (fbrun.run(data, tests="accuracy", **roles).forecasts for data in ("merged.xlsx", table))
    pd.testing.assert_frame_equal(found, expected)


def test_polars_frames_and_indexes_that_repeat_a_column():
    frame = history()
    expected = fbrun.run(frame, **ROLES, **WALK).forecasts
    polars = pl.from_pandas(frame).with_columns(pl.col("fyend").cast(pl.Date), pl.col("firm").cast(pl.Categorical))
    indexed = frame.set_index(["firm", "fyend"]).assign(firm=frame.firm.to_numpy())
    for data in (polars, polars.to_arrow(), indexed):
        assert fbrun.run(data, **ROLES, **WALK).forecasts.equals(expected)
    with pytest.raises(fbrun.InputError, match="not a LazyFrame"):
        fbrun.run(polars.lazy(), **ROLES, **WALK)


def test_a_column_of_lists_is_refused():
    frame = history().assign(tags=[["a", "b"]] * 600)
    with pytest.raises(fbrun.InputError, match="column 'tags': its cells hold lists"):
        fbrun.run(frame, **ROLES, **WALK)
    frame.drop(columns="filed").to_parquet("firms.parquet")
    assert fbrun.run("firms.parquet", predictors="all", forecasters="ols", tests="mz", **ROLES).has_estimates
    with pytest.raises(fbrun.InputError, match="hold lists"):
        fbrun.run("firms.parquet", predictors="tags", forecasters="ols", tests="mz", **ROLES)
