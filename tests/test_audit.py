"""`fbrun audit` finds leaks in forecasters and in data, and passes what is clean."""

import numpy as np
import pandas as pd
import pytest

import fbrun
import leaky
from fbrun.testing import check
from fbrun_sources import Simulated
from support import HISTORY, ROLES, history, real_data


@pytest.fixture(scope="module")
def analysts():
    table, dataset = Simulated(firms=60, origins="monthly").load(fbrun.Inputs())
    return table[table.origin.between("2000", "2008")], dataset.model_dump(exclude={"predictors"})


def test_leaky_forecasters_move_and_honest_ones_do_not():
    models = [leaky.ScalesOnNewRows(), leaky.PoolsWindows(), leaky.ReadsOutcomes(), leaky.Unseeded(), "ridge"]
    audit = fbrun.audit(history(holes=0.1), forecasters=models, known_at="filed", jobs=1, **HISTORY)
    verdicts = audit.movements.groupby("forecaster", sort=False).verdict.min()
    assert list(verdicts.str.split(":").str[0]) == [*["LOOK-AHEAD"] * 3, "NOT REPEATABLE", "unchanged"]
    assert not audit.passed and audit.movements.compared.min() > 50
    assert "FAILED" in repr(audit)


class FailsFurtherOut(fbrun.Forecaster):
    def forecast(self, window):
        if window.horizon > 1:
            raise RuntimeError("boom")
        return window.predict.last_outcome


def test_a_horizon_that_could_not_be_checked_is_no_pass():
    audit = fbrun.audit(history(), forecasters=FailsFurtherOut(), horizons=[1, 2], jobs=1, **HISTORY)
    assert not audit.passed and "not checked: FailsFurtherOut failed: RuntimeError: boom" in repr(audit)
    with pytest.raises(AssertionError, match="boom"):
        check(FailsFurtherOut(), horizons=[1, 2])


def test_a_clean_forecast_table_passes(analysts):
    table, settings = analysts
    predictors = ["eps", "previous_eps", "signal", "price", "rd"]
    audit = fbrun.audit(
        table, forecasters=["analysts", "ridge", "random_walk"], predictors=predictors, horizons=[1, 2], **settings
    )
    assert audit.passed and len(audit.movements) == 8


def test_last_eps_taken_from_the_period_before_the_target_is_flagged_at_horizon_2_only(analysts):
    table, settings = analysts
    outcomes = table.drop_duplicates(["firm", "target"]).set_index(["firm", "target"]).actual
    before_target = pd.MultiIndex.from_arrays([table.firm, table.target - pd.DateOffset(years=1)])
    last_eps = pd.Series(outcomes.reindex(before_target).to_numpy(), table.index)
    table = table.assign(last_eps=last_eps.clip(*last_eps.quantile([0.01, 0.99])).astype("float32"))
    audit = fbrun.audit(table, forecasters="ridge", predictors=["last_eps", "signal"], horizons=[1, 2], **settings)
    assert audit.suspects.query("~column.str.contains('ridge')").iloc[:, :3].to_numpy().tolist() == [
        ["last_eps", 2, "1 period before the target"]
    ]
    assert set(audit.movements.verdict) == {"unchanged"} and not audit.passed


def test_disguised_leads_are_flagged():
    frame = history()
    lead = frame.groupby("firm").eps.shift(-1)
    noise = np.random.default_rng(0).normal(0, 0.05, len(frame))
    frame = frame.assign(
        copy=lead, rescaled=-100 * lead + 3, noisy=lead + noise, change=lead - frame.eps, lagged=lead.shift(2)
    )
    flagged = fbrun.audit(frame, forecasters="ridge", **HISTORY).suspects
    assert set(flagged.column) == {"copy", "rescaled", "noisy", "change", "the forecasts of ridge"}


def test_an_outcome_that_rarely_changes_is_not_mistaken_for_a_leak():
    frame = history(firms=200).assign(eps=lambda rows: (rows.eps > 0.5) * 1.0, usual=1.0)
    assert fbrun.audit(frame, forecasters="ridge", predictors=["eps", "usual", "signal"], **ROLES).passed


def test_the_command(cli):
    frame = history()
    frame.assign(next_eps=frame.groupby("firm").eps.shift(-1)).to_csv("firms.csv", index=False)
    line = "audit --data firms.csv --entity firm --time fyend --outcome eps --forecaster ridge"
    leaking = cli(line, "--predictors", "all")
    assert leaking.exit_code == 1 and "next_eps" in leaking.stdout and "equals it in 100% of rows" in leaking.stdout
    clean = cli(
        line, "--predictors", "eps,log_rd", "--derive", "log_rd=log(rd)", "--filter", "rd < 0.3", "--at", "2006Q2"
    )
    assert clean.exit_code == 0 and "2006-06-30" in clean.stdout and "Passed" in clean.stdout
    unchecked = cli(line, "--predictors", "eps", "--min-train", "9999")
    assert unchecked.exit_code == 1 and "not checked" in unchecked.stdout
    assert cli(line, "--at", "1950").exit_code == 2


def test_real_filings_with_their_dates_pass():
    roles = {"entity": "ticker", "time": "period_end", "known_at": "available_date", "outcome": "net_income"}
    assert fbrun.audit(
        real_data("sec/quarterly.csv"), forecasters="ridge", duplicates="last", predictors="all", **roles
    ).passed
