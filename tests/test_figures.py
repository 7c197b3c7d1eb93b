"""The figures of a forecaster's record, and charts that draw themselves."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import designs
import fbrun
from fbrun.report.drawing import draw

RECORD = {"forecasts and outcomes", "forecast paths", "rmse by horizon"}


def charts(design, horizons):
    results = replace(design, horizon=horizons).run(forecasters="analyst", tests="accuracy")
    assert not results.failures
    return {chart.name: chart for exhibit in results.report.exhibits for chart in exhibit.charts}


@pytest.mark.parametrize(
    ("firms", "horizons", "expected"),
    [(1, [1], {"forecasts and outcomes"}), (3, [1, 2], RECORD), (9, [1], set()), (9, [1, 2], {"rmse by horizon"})],
)
def test_figures_appear_only_where_they_can_be_read(firms, horizons, expected):
    found = charts(designs.economy(0, firms=firms, years=12), horizons)
    assert found.keys() & RECORD == expected


def test_the_figures_show_the_tables_numbers():
    design = designs.economy(0, firms=1, years=12)
    table = design.table.set_index(["origin", "target"])
    found = charts(design, [1, 2])

    forecasts, _, outcomes, _ = found["forecasts and outcomes"].plots[0].series
    at = list(pd.DatetimeIndex(forecasts.x)).index(pd.Timestamp("2005"))
    assert [forecasts.y[at], outcomes.y[at]] == list(table.loc[(2004, 2005), ["analyst", "actual"]])

    spines = found["forecast paths"].plots[0].series[0]
    assert np.isnan(spines.y[[0, 3]]).all() and list(spines.y[1:3]) == list(table.analyst[2001].sort_index())

    far = design.table.query("target - origin == 2")
    far = far.assign(walk=far.origin.map(design.table.groupby("target").actual.first())).dropna()
    ours, theirs = (((far.actual - far[name]) ** 2).mean() ** 0.5 for name in ("analyst", "walk"))
    assert found["rmse by horizon"].plots[0].series[0].y.iloc[1] == pytest.approx(ours / theirs)
    assert all(draw(found[name], "").pdf.startswith(b"%PDF") for name in RECORD)


def test_a_survey_is_one_series_with_a_band_and_a_gap_breaks_the_line():
    design = designs.survey(0, authors=12, periods=20)
    design = replace(design, table=design.table[~design.table.target.isin([1990, 1991])])
    (plot,) = charts(design, [1])["forecasts and outcomes"].plots
    line = plot.series[0]
    assert np.isnan(line.y).sum() == 1 and np.nanmin(line.high - line.low) > 0


def test_a_chart_can_draw_anything_and_its_text_stays_text():
    def heat_map(figure):
        axes = figure.subplots()
        axes.pcolormesh([1, 10, 100], [0, 1], [[1, 2]])
        axes.set(title=r"$5 <b> $\broken{", xscale="log")

    svg = draw(fbrun.Chart("map", "", draw=heat_map), "").svg.decode()
    assert r"$5 &lt;b&gt; $\broken{" in svg and "mathdefault" not in svg and ">100<" in svg


def test_a_chart_can_add_to_its_plots():
    plots = [fbrun.Plot([fbrun.Series([1, 2], [3, 4])])]
    chart = fbrun.Chart("both", "", plots, draw=lambda figure: figure.axes[0].text(1, 3, "a recession"))
    assert b"a recession" in draw(chart, "").svg
    with pytest.raises(ValueError, match="neither plots nor a function"):
        draw(fbrun.Chart("neither", ""), "")


def test_describing_a_chart_does_not_load_matplotlib():
    code = "import sys, fbrun, fbrun_tests; fbrun.Chart('a', '', draw=print); sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
