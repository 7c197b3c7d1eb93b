"""A study's verdicts come from its estimates, and change when the data does."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import fbrun
from fbrun import Claim, Judgement, t_test
from fbrun_studies.sentences import REACTION, findings
from fbrun_studies.spillover.simulation import simulate


def estimates(*pairs):
    return {f"Slope {place}": t_test(estimate, error, 1000) for place, (estimate, error) in enumerate(pairs)}


def verdicts(results):
    return list(results.files["claims.csv"].verdict)


@pytest.mark.parametrize(
    "pairs, sign, size, verdict",
    [
        ([(3, 1)], "positive", None, "agrees"),
        ([(3, 1)], "negative", None, "disagrees"),
        ([(-3, 1)], "either", None, "agrees"),
        ([(3, 1)], "positive", 100, "agrees"),  # smaller than claimed, but there
        ([(1, 1)], "positive", None, "cannot tell"),
        ([(1, 1)], "positive", 2, "cannot tell"),
        ([(1, 1)], "positive", 4, "disagrees"),
        ([(1, 1)], "negative", 2, "disagrees"),
        ([(1, 1)], "either", 2, "cannot tell"),
        ([(3, 1), (1, 1)], "positive", None, "cannot tell"),
        ([(3, 1), (-2.1, 1)], "positive", None, "cannot tell"),  # one of two may do that by chance
        ([(3, 1), (-3, 1)], "positive", None, "disagrees"),
        ([], "positive", None, "cannot tell"),
    ],
)
def test_the_rule_for_an_effect(pairs, sign, size, verdict):
    assert Judgement.of_effect(estimates(*pairs), sign, size).verdict == verdict


def test_a_disagreement_says_when_only_the_size_is_wrong():
    too_small, opposite = (Judgement.of_effect(estimates(pair), "positive", 4) for pair in ((1, 1), (-3, 1)))
    assert too_small.evidence.endswith("The sign is as claimed, but not the size.")
    assert opposite.verdict == "disagrees" and opposite.evidence.endswith("Claimed: 4.")


@pytest.mark.parametrize(
    "pair, exactly, verdict",
    [
        ((0.1, 0.1), False, "agrees"),
        ((0.5, 0.1), False, "agrees"),
        ((0.5, 0.1), True, "disagrees"),
        ((0, 1), False, "cannot tell"),
        ((-2, 0.1), False, "disagrees"),
    ],
)
def test_the_rule_for_no_effect(pair, exactly, verdict):
    assert Judgement.of_no_effect(estimates(pair), margin=1, exactly=exactly).verdict == verdict


def test_an_estimate_that_is_missing_or_untested_supports_nothing():
    clear = t_test(3, 1, 1000)
    assert Judgement.of_effect({"Ridge": clear}, "positive").evidence == "Ridge: 3.0 [1.0, 5.0]."
    for other in (None, clear.untested(), replace(clear, status="failed")):
        assert Judgement.of_effect({"Ridge": clear, "Forest": other}, "positive").verdict == "cannot tell"


@dataclass(frozen=True)
class Overreaction(fbrun.Study):
    title, data = "Overreaction", "signals"

    def exhibits(self):
        def slopes(bench):
            bench.grid("slopes", forecasters="theorist", tests="cg")
            return fbrun.Exhibit(panels=[fbrun.TextTable("", pd.DataFrame({"a": ["b"]}), frozenset())])

        def impossible(bench):
            raise fbrun.NotApplicable("It needs more.")

        return {"Table 1: Slopes": slopes, "Table 2: Impossible": impossible, "Table 3: Again": slopes}

    def claims(self):
        def judge(rows):
            (slope,) = rows.query("grid == 'slopes' and headline").itertuples()
            return Judgement.of_effect({"Slope": slope}, "negative")

        return [
            Claim("Forecasts <b>overreact</b> by 5% & more.", "Table 1", judge),
            Claim("Unmade.", ["Table 1", "Table 2"], judge),
            Claim("Unasked.", "Table 3", judge),
        ]

    def built_in(self, bench):
        return [f"A penalty of {bench.source.penalty:g}."]


@pytest.mark.parametrize(
    "options, verdict",
    [({}, "agrees"), ({"signals.penalty": 1}, "disagrees"), ({"signals.penalty": 0.38}, "cannot tell")],
)
def test_a_plugins_verdict_follows_the_data(options, verdict):
    """Equation 10's slope is -0.22 with no penalty, 0 near 0.38, and 0.35 at 1."""
    results = fbrun.study(Overreaction(), tables=[1, 2], options=options | {"signals.firms": 100})
    assert verdicts(results) == [verdict, "cannot tell", "cannot tell"]
    assert list(results.files["claims.csv"].evidence[1:]) == [
        "Table 2 could not be made.",
        "Table 3 was not asked for.",
    ]


def test_the_claims_open_every_output_and_stay_text():
    results = fbrun.study(Overreaction(), options={"signals.firms": 50}, out="out")
    page, latex = (Path("out", name).read_text() for name in ("report.html", "tables.tex"))
    for text in (page, latex, repr(results)):
        assert text.index("Claims and verdicts") < text.index("A penalty of 0.") < text.index("Slopes")
    assert "<b>overreact" not in page and r"5\% \&" in latex
    assert list(pd.read_csv("out/claims.csv").verdict) == verdicts(results)


def test_a_faulty_claim_is_a_failure_that_spares_the_tables():
    class Faulty(Overreaction):
        def claims(self):
            return [Claim("Typo.", "Table 9", print), Claim("Bare.", "Table 1", lambda rows: "agrees")]

    results = fbrun.study(Faulty(), options={"signals.firms": 50})
    assert verdicts(results) == ["cannot tell"] * 2 and results.report.exhibits[1].panels
    assert "no exhibit 'Table 9'" in results.failures[0] and "fbrun.Judgement" in results.failures[1]


@pytest.mark.parametrize("spillover, verdict", [(0.5, "agrees"), (-0.5, "disagrees")])
def test_the_spillover_verdict_flips_and_the_users_files_assume_nothing(spillover, verdict):
    options = {f"spillover.{name}": table for name, table in simulate(60, spillover, seed=1).items()}
    results = fbrun.study("spillover", tables=10, options=options)
    assert verdicts(results)[:2] == [verdict] * 2 and len(results.report.exhibits[0].panels) == 1


@pytest.mark.parametrize("penalty, verdict", [(0, "agrees"), (1.2, "disagrees")])
def test_the_verdict_on_technical_analysts_flips_with_their_penalty(penalty, verdict):
    options = {"simulated.technical_penalty": penalty, "simulated.firms": 2400, "simulated.horizons": 2}
    results = fbrun.study("regularization", tables=8, options=options)
    assert list(results.files["claims.csv"].query("tables == 'Table 8'").verdict) == [verdict]
    assert f"change their penalty to {penalty}," in " ".join(results.report.exhibits[0].panels[1].cells.iloc[:, 0])


def test_the_theorys_main_claim_fails_where_noise_outlasts_the_fundamental():
    options = {"theory.panels": 4, "signals.firms": 1000, "signals.periods": 15, "signals.noise_persistence": 0.98}
    assert verdicts(fbrun.study("theory", tables="T1", options=options))[0] == "disagrees"


def test_a_tables_findings_give_the_direction_and_holms_p_over_its_own_verdicts():
    rows = pd.DataFrame([vars(each) for each in estimates((2.2, 1), (-4, 1), (0.5, 1), (9, 1)).values()])
    rows = rows.assign(forecaster=list("abcd"), headline=[True, True, True, False], verdict="any")
    holm = multipletests(rows.p_value[:3], method="holm")[1]
    below, above, neither = findings(rows, REACTION, lambda row: row.forecaster)
    assert below.endswith("overreaction, for b (-4.000).") and neither.endswith("errors for c (0.500).")
    assert above.endswith(f"underreaction, for a (2.200, but Holm's p = {holm[0]:.3f}).")
