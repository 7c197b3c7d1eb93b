"""The studies: their tables hold what the same grid gives when it is run alone."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.linear_model import Ridge

import fbrun
from fbrun.formatting import starred
from fbrun.walk.timetable import Timetable
from fbrun_sources import Equilibrium
from fbrun_studies import SignalModel
from support import HISTORY, history, one

QUICK = {"rf.n_estimators": 5, "gbm.n_estimators": 5, "regularization.every": 40}
SMALL = QUICK | {"simulated.firms": 240}
LABELS = [
    f"Table {label}" for label in (*range(1, 11), "OA1", *(f"OA{number}" for number in range(4, 10)), "S1", "S2", "S3")
]


def exhibits(results):
    return {exhibit.title.partition(":")[0]: exhibit for exhibit in results.report.exhibits}


def lines(table, label):
    return [list(line[1:]) for line in table.cells.to_numpy() if line[0] == label]


def test_the_whole_paper():
    options = SMALL | {"regularization.published": True, "regularization.limited": "signal"}
    results = fbrun.study("regularization", options=options, refit="1y", min_train=50, out="out", export_sample=True)
    made = exhibits(results)
    assert not results.failures and all(made[label].panels for label in LABELS)
    assert sorted(path.name for path in Path("out/figures").iterdir()) == ["figure-1.pdf", "figure-2.pdf"]
    assert Path("out/sample/horizon_1/rerun.R").exists()
    assert not results.estimates.duplicated(["grid", *list(results.estimates)[:10]]).any()
    assert not [note for note in results.notes if "no effect" in note]

    alone = fbrun.run(
        forecasters="ridge",
        tests="cg",
        horizons=2,
        options={"simulated.firms": 240, "simulated.common_share": 0},
        fill="mean",
        window="12m,24m,48m",
        refit="1y",
        min_train=50,
    )
    table = made["Table 4"].panels[0]
    assert [line[1] for line in lines(table, "Revision")] == [
        starred(one(alone, spec=spec)) for spec in ("within", "weighted")
    ]
    assert lines(table, "Published: slope") == [["-0.003", "-0.606", "-0.233", "-0.237"]]
    assert {table.cells.iloc[line, 0][:9] for line in table.quoted} == {"Published"}
    assert "-0.606," not in Path("out/results.csv").read_text()
    assert lines(made["Table 3"].panels[0], "Revision") == [
        [
            starred(one(results, grid=grid, test="cg", forecaster=name, spec=spec))
            for name in ("analysts_mean", "ridge", "gbm", "rf")
        ]
        for grid, spec in (("horizon_1", "within"), ("horizon_1", "weighted"))
    ]
    # Alpha 30 is Table 3's ridge, and Table OA1 ends at Table 3's sample.
    assert lines(made["Table 6"].panels[0], "Revision")[0][4] == lines(made["Table 3"].panels[0], "Revision")[0][1]
    assert made["Table OA1"].panels[0].cells.Left.iloc[-1] == lines(made["Table 3"].panels[0], "N")[0][1]
    for grid, label, term, line in (
        ("mz", "Table S2", "forecast", "Forecast"),
        ("orthogonality", "Table S3", "revision", "Revision"),
    ):
        found = one(results, grid=grid, split="full", forecaster="rf", term=term, spec="weighted")
        assert lines(made[label].panels[0], line)[1][3] == starred(found) and found.n > 5000
    assert results.files["claims.csv"].evidence.str.contains(r"\d \[|p [=<]|allows no test").all()
    said = " ".join(sentence for exhibit in results.report.exhibits for sentence in exhibit.findings)
    assert "boosting" in said and not re.search(r"_|\bgbm\b|\brf\b|horizon", said)
    fitted = json.loads(Path("out/manifest.json").read_text())["grids"]["periods_2"]["cache"]["fitted"]
    assert fitted["rf"] <= 3 * 34  # once for each horizon and year, however many tables use it


def test_it_runs_unchanged_on_raw_tables(cli):
    cli("wrds simulate raw --firms 60 --from 2006 --format parquet")
    options = [f"--set={key}={value}" for key, value in QUICK.items()]
    result = cli(
        "study regularization --data wrds --set wrds.folder=raw --refit 2y --table 1,5,8,10,OA1,OA4,OA9", *options
    )
    assert result.exit_code == 0 and "Not made" not in result.stdout and "Published" not in result.stdout
    assert "predictors: consensus, consumption, gdp, last_eps, prc, production, ret, unemployment." in result.stdout
    assert "over 40% of analysts" in result.stdout and "IBES unadjusted summary" in result.stdout
    assert "a financial firm" in result.stdout and "with the means public" in result.stdout


def test_the_papers_choices_are_defaults_that_the_registry_and_the_user_override(cli):
    cli("wrds simulate raw --firms 40 --from 2014 --format parquet")

    def run(source="wrds", options=None, **settings):
        options = QUICK | {f"{source}.folder": "raw"} | (options or {})
        results = fbrun.study("regularization", source, tables=3, options=options, refit="5y", min_train=20, **settings)
        chosen = results.manifest["source"][source]["options"]
        return chosen["consensus"], chosen["financials"], one(results, forecaster="analysts", term="mse").n

    consensus, financials, n = run()
    assert (consensus, financials) == ("median", False)
    assert run(until="2017-12-31")[2] < n < run(options={"wrds.financials": True})[2]
    Path("registry.toml").write_text('[sources.mine]\nuse = "wrds"\nconsensus = "mean"')
    assert run("mine")[:2] == ("mean", False)


def test_on_the_default_sample_the_slope_crosses_zero():
    results = fbrun.study("regularization", tables="S1", jobs=1)
    least, most = (one(results, variant=penalty, spec="weighted", term="revision") for penalty in ("0", "10"))
    assert least.conf_high < 0 < most.conf_low


def test_a_table_whose_inputs_are_missing_says_which():
    tables = [2, 3, 5, 7, 8, 9, "figure1", "Table OA9"]
    made = exhibits(
        fbrun.study("regularization", history(), tables=tables, options=QUICK, window="expanding", **HISTORY)
    )
    lacking = {
        "Table 5": "regularization.limited",
        "Table 8": "--given",
        "Table 9": "investment=COLUMN",
        "Table OA9": "coverage",
    }
    assert all(not made[label].panels and text in made[label].notes[0] for label, text in lacking.items())
    assert len(made["Table 7"].panels) == 1 and "--column age=COLUMN" in made["Table 7"].notes[0]
    assert lines(made["Table 3"].panels[0], "Revision")[0][0] == "" and "--given" in made["Table 3"].notes[-1]


@pytest.mark.parametrize(
    "line, message",
    [
        ("study regularisation", "Did you mean 'regularization'"),
        ("study regularization --table 11", "no table '11'"),
        ("study regularization --set ridge.alfa=1", "Did you mean 'alpha'"),
        ("study theory --data simulated", "takes no data"),
        ("--horizon 2 study theory", "no setting 'horizons'"),
    ],
)
def test_mistakes(cli, line, message):
    result = cli(line)
    assert result.exit_code == 2 and message in result.stderr and not Path("fbrun-out").exists()


@dataclass(frozen=True)
class Careless(fbrun.Study):
    title, data = "Careless", "simulated"

    def exhibits(self):
        def table(alpha):
            def make(bench):
                bench.grid(f"alpha_{alpha}", forecasters="ridge", tests="mz", options={"ridge.alpha": alpha})
                return fbrun.Exhibit(charts=[fbrun.Chart("x", "", [fbrun.Plot([fbrun.Series([0], [0])])])])

            return make

        return {"Table 1: One": table(1), "Table 2: Another": table(2)}


def test_one_name_never_stands_for_two_models():
    results = fbrun.study(Careless(), options={"simulated.firms": 50})
    assert results.has_estimates and "two different forecasters called 'ridge'" in results.failures[0]


def test_table_a2_and_equation_10_by_simulation():
    options = {"theory.published": True, "theory.panels": 8, "signals.firms": 400, "signals.periods": 25}
    results = fbrun.study("theory", options=options, out="out")
    table = exhibits(results)["Table A2"].panels[0].cells
    assert table.iloc[:3, 1:].to_numpy().tolist() == table.iloc[3:, 1:].to_numpy().tolist()
    truth, found = (results.estimates.query(rows) for rows in ("grid == 'calibration'", "spec == 'weighted'"))
    assert (np.abs(found.estimate.to_numpy() - truth.estimate.to_numpy()) < 3 * found.std_error).all()
    assert found.std_error.max() < 0.015 and Path("out/figures/comparative-statics.pdf").exists()
    verdicts = list(results.files["claims.csv"].verdict)
    assert verdicts[:4] == ["agrees"] * 4 and verdicts[5:] == ["agrees", "disagrees"]


def test_the_signal_model():
    model = SignalModel(persistence=0.7, noise_persistence=0.2, noise_variance=0.6, fundamental_variance=2, scale=3)
    assert model.cg_slope(model.neutral_penalty()) == pytest.approx(0)

    def mse(weight):
        return -2 * weight * 3 * 0.7 * 2 + weight**2 * 2.6

    best = optimize.minimize_scalar(lambda weight: mse(weight) + 0.5 * weight**2).x
    assert model.coefficient(0.5) == pytest.approx(best)
    assert model.excess_mse(0.5) == pytest.approx(mse(best) - optimize.minimize_scalar(mse).fun, rel=1e-5)


def test_shares_issued_maximize_the_firms_revenue():
    economy = Equilibrium(rational_share=0.4, riskless_return=1.05)
    aggregate, last, shock, before = 1.7, 14.0, 3.0, 5.0
    precision = 1 / 400 + 1 / 0.64 + (1 / 0.64) ** 2 / (0.5 * aggregate) ** 2
    belief = 0.5 * 10 + 0.5 * last + 0.6 * 0.5 * shock / 0.64 / precision

    def revenue(shares):
        price = (aggregate * belief - 0.5 * aggregate**2 * shares / precision) / 1.05  # it clears investors' demand
        return shares * price - 0.1 / 2 * (shares - before) ** 2

    assert economy.issued(aggregate, last, shock, before) == pytest.approx(
        optimize.minimize_scalar(lambda x: -revenue(x)).x
    )


def test_table_oa11_matches_the_papers_differences_across_penalties():
    results = fbrun.study("monte-carlo", options={"monte-carlo.panels": 8})
    gaps = results.estimates.query("term == 'gap'").set_index("group").estimate * 1000
    assert list(gaps[["Alpha: 500", "Alpha: 2000", "Alpha: 6000"]]) == pytest.approx([0.0032, 0.0138, 0.0408], rel=0.1)
    matched, unmatched, *_ = exhibits(results)["Table OA11"].findings
    assert "alpha 6000" in matched and unmatched.startswith("Not matched: the baseline")


def test_one_fit_on_the_whole_sample_is_scikit_learns():
    options = {"monte-carlo.panels": 2, "equilibrium.firms": 30, "equilibrium.periods": 12}
    slopes = []
    for seed in range(2):
        table, roles = Equilibrium(firms=30, periods=12).load(fbrun.Inputs(seed))
        for horizon in (1, 2):
            earlier = table.groupby("firm")[list(roles.predictors)].shift(horizon).dropna()
            model = Ridge(alpha=1000).fit(earlier, table.profitability[earlier.index])
            table.loc[earlier.index, f"from_{horizon}"] = model.predict(earlier)
        rows = table.dropna()
        slopes.append(np.polyfit(rows.from_1 - rows.from_2, rows.profitability - rows.from_1, 1)[0])
    rows = fbrun.study("monte-carlo", options=options).estimates.set_index(["group", "term"])
    assert rows.estimate["Baseline", "revision"] == pytest.approx(np.mean(slopes))


def test_table_oa11_walk_forward_has_monte_carlo_errors():
    options = {
        "monte-carlo.fit": "walk_forward",
        "monte-carlo.panels": 3,
        "equilibrium.firms": 100,
        "equilibrium.periods": 15,
    }
    rows = fbrun.study("monte-carlo", options=options).estimates.set_index(["group", "term"])
    ridge = {"ridge.alpha": 6000, "ridge.standardize": False, "equilibrium.firms": 100, "equilibrium.periods": 15}
    runs = [fbrun.run("equilibrium", forecasters="ridge", tests="cg", options=ridge, seed=seed) for seed in range(3)]
    slopes = pd.Series([one(each, spec="pooled").estimate for each in runs])
    assert list(rows.loc[("Alpha: 6000", "revision"), ["estimate", "std_error"]]) == pytest.approx(
        [slopes.mean(), slopes.sem()]
    )
    assert rows.estimate["Alpha: 50", "difference"] < 0 < rows.estimate["Alpha: 6000", "difference"]


@pytest.mark.parametrize("tables", [[3, 9], [5, 6]])
def test_the_time_left_covers_every_slow_fit(tables, monkeypatch, capsys):
    shown, unexpected, advance = [], [], Timetable._advance

    def watched(timetable, names, windows):
        unexpected.extend({(name, each.horizon) for name in names for each in windows} - timetable._pace.keys())
        advance(timetable, names, windows)
        shown.extend(task.percentage for task in timetable.progress.tasks if task.description == "all fits")

    monkeypatch.setattr(Timetable, "_advance", watched)
    monkeypatch.setattr("fbrun.walk.timetable._WORTH_SHOWING", 0)
    monkeypatch.setattr("fbrun.tools.studying.bench._MANY_ROWS", 0)
    options = QUICK | {"simulated.firms": 120, "regularization.limited": "signal", "trend.draws": 50}
    settings = {"tables": tables, "options": options, "refit": "5y", "min_train": 30}
    timed = fbrun.study("regularization", progress=True, **settings)
    assert "Fitting will take about" in capsys.readouterr().err
    assert shown[0] < 50 and shown[-1] == pytest.approx(100) and shown.count(100) <= len(shown) / 2
    assert not [name for name, _ in unexpected if name.startswith(("gbm", "rf"))]
    plain = fbrun.study("regularization", **settings)
    assert timed.forecasts.equals(plain.forecasts) and timed.notes == plain.notes
