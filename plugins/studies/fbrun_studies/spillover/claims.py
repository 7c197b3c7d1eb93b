"""What the dissertation's second chapter claims, and the estimates that decide each claim. Sizes are from its text."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fbrun import Claim, Judgement, NotApplicable
from fbrun_studies.journal import pick, where

BACKGROUND = (
    "This report checks chapter 2 of the dissertation “Machines, Analysts, and Financial Markets”. It asks whether "
    "misconduct in one part of a brokerage makes investors trust another part less. A case is the disclosure of "
    "misconduct by one of a brokerage's financial advisers. Trust is measured by the reaction to the brokerage's stock "
    "analysts: a stock's abnormal return around their advice to buy or sell it, where 0.01 is 1%. Each change is the "
    "mean reaction before a case less that after it. So a weaker reaction shows as a negative change for sells, and a "
    "positive one for buys."
)


def _change(estimates: pd.DataFrame, table: int, side: str = "sell") -> Any:
    return pick(estimates, grid=f"table_{table}", test=side, group="all", spec="clustered")


def _require_reaction(estimates: pd.DataFrame, side: str) -> None:
    before = pick(estimates, grid="table_10", test=side, group="all", term="before")
    if before is None or before.estimate * (1 if side == "buy" else -1) <= 0:
        raise NotApplicable(f"Prices did not follow {side}s before the cases, so there was no reaction to weaken.")


def _sells(estimates: pd.DataFrame) -> Judgement:
    _require_reaction(estimates, "sell")
    return Judgement.of_effect({"Change for sells": _change(estimates, 10)}, "negative", size=0.00359)


def _buys(estimates: pd.DataFrame) -> Judgement:
    _require_reaction(estimates, "buy")
    return Judgement.of_effect({"Change for buys": _change(estimates, 10, "buy")}, "positive")


def _gender(estimates: pd.DataFrame) -> Judgement:
    gaps = where(estimates, grid="table_11", split="female - male", test="sell", group="all")
    if gaps.empty:
        raise NotApplicable("The cases are not divided into female and male.")
    _require_reaction(estimates, "sell")
    return Judgement.of_effect({"Change for sells, women less men": next(gaps.itertuples())}, "negative", size=0.00787)


def _nothing_elsewhere(tables: Mapping[str, int], estimates: pd.DataFrame) -> Judgement:
    effect = _change(estimates, 10)
    if effect is None or pd.isna(effect.estimate):
        raise NotApplicable("There is no change at the true dates to compare with.")
    changes = {label: _change(estimates, table) for label, table in tables.items()}
    judgement = Judgement.of_no_effect(changes, margin=abs(effect.estimate), exactly=True)
    return replace(
        judgement, evidence=f"{judgement.evidence} Each must be nearer 0 than claim 1's {effect.estimate:.4f}."
    )


CLAIMS = (
    Claim(
        "Misconduct by a brokerage's advisers harms its analysts' standing, so that prices react less to their "
        "advice to sell.",
        "Table 10",
        _sells,
    ),
    Claim("Prices also react less to their advice to buy.", "Table 10", _buys),
    Claim("The harm is greater when the adviser is a woman.", ("Table 10", "Table 11"), _gender),
    Claim(
        "No such change appears if the cases are moved by a year.",
        ("Table 10", "Table 12", "Table 13"),
        partial(_nothing_elsewhere, {"Sells, a year earlier": 12, "A year later": 13}),
    ),
    Claim(
        "No such change appears for other brokerages that rate the same stocks.",
        ("Table 10", "Table 16"),
        partial(_nothing_elsewhere, {"Their sells": 16}),
    ),
)
