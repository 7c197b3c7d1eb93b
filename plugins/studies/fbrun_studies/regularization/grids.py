"""The paper's grids: its models and their settings, and which rows each table uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fbrun import Bench, Forecaster, NotApplicable
from fbrun_forecasters import Ridge
from fbrun_sources import PER_SHARE, RATIOS, WRDS, Simulated
from fbrun_studies.journal import published

MODELS = {"ridge": "Ridge", "gbm": "Boosting", "rf": "Forest"}
IN_WORDS = {"ridge": "ridge", "gbm": "boosting", "rf": "the forest"}
SWEEPS = {
    "ridge.alpha": ("0.1", *map(str, range(1, 41))),
    "gbm.learning_rate": tuple(f"{step / 100:g}" for step in range(1, 41)),
}
SHOWN = {
    "ridge.alpha": ("0.1", "1", "10", "20", "30", "40"),
    "gbm.learning_rate": ("0.01", "0.05", "0.1", "0.2", "0.3", "0.4"),
}
PENALTIES = ("0", "0.1", "0.3", "1", "3", "10")  # per training row, as the theory states them
YEARS = (1986, 2019)
BACKGROUND_YEARS = (1994, 2018)  # in which the paper knows its analysts' backgrounds
# Ridge's and boosting's defaults are the paper's already. Each tree of the forest draws 5% of a window, which in a
# small sample would be a dozen rows. So it has a floor, which is less than 5% of the paper's windows.
_SETTINGS = {"rf.n_estimators": 2000, "rf.min_samples": 250}
_SKLEARN_DEFAULTS = {
    "ridge_limited.alpha": 1,
    "gbm_limited.min_samples_leaf": 1,
    "rf_limited.n_estimators": 100,
    "rf_limited.max_depth": 64,
    "rf_limited.min_samples_leaf": 1,
    "rf_limited.max_samples": 1,
}


@dataclass(frozen=True)
class Grids:
    bench: Bench
    analysts: str | None
    limited: tuple[str, ...]
    every: int
    show_published: bool
    only_planning: bool = False  # grids are announced to the bench, and not run

    @cached_property
    def given(self) -> str | None:
        """The column of human forecasts."""
        return self.analysts or next(iter(self.bench.panel.dataset.given), None)

    @property
    def human(self) -> str | None:
        """The forecaster that stands for them: where there are several authors, their mean."""
        return f"{self.given}_mean" if self.given and self.bench.panel.dataset.author else self.given

    @property
    def names(self) -> dict[str | None, str]:
        return {self.human: "Analysts", **dict(MODELS.items())}

    def name(self, row: Any) -> str:
        """What a sentence calls the forecaster of an estimate."""
        return "analysts" if row.forecaster == self.human else IN_WORDS[row.forecaster.removesuffix("_limited")]

    @property
    def has_papers_years(self) -> bool:
        """A file of the user's own may cover any years, and keeps them all."""
        return isinstance(self.bench.source, WRDS | Simulated)

    def _period(self, years: tuple[int, int]) -> dict[str, str]:
        return {"start": f"{years[0]}-01-01", "until": f"{years[1]}-12-31"} if self.has_papers_years else {}

    def require_human(self) -> str:
        if not self.human:
            raise NotApplicable("It needs analysts' forecasts. Name their column with --given.")
        return self.human

    def quoted(self, key: str) -> Mapping[str, str] | None:
        return published("regularization")[key] if self.show_published else None

    def run(
        self,
        name: str,
        models: Mapping[str, str | Forecaster] | None = None,
        options: Mapping[str, Any] | None = None,
        require: Sequence[str] = ("revision",),
        **settings: Any,
    ) -> pd.DataFrame:
        """A grid of the models and the analysts, so that every table has the rows that they all share."""
        forecasters: dict[str, str | Forecaster] = (
            {model: model for model in MODELS} if models is None else dict(models)
        )
        all_options: dict[str, Any] = dict(_SETTINGS)
        if self.human:
            all_options["accuracy.benchmark"] = self.human
            if self.human == self.given:
                forecasters = {self.human: self.human} | forecasters
            else:
                forecasters = {self.human: "average"} | forecasters
                all_options[f"{self.human}.of"] = [self.given]
        all_options.update(options or {})
        settings |= {"forecasters": forecasters, "options": all_options, "require": require, **self._period(YEARS)}
        if self.only_planning:
            self.bench.expect(**settings)
            return pd.DataFrame()
        return self.bench.grid(name, **settings)

    def main(self, horizon: int) -> pd.DataFrame:
        return self.run(f"horizon_{horizon}", tests=["cg", "accuracy"], horizons=horizon)

    def levels(self) -> pd.DataFrame:
        return self.run("levels", tests="levels", horizons=2, require=())

    def accuracy_by_period(self) -> pd.DataFrame:
        return self.run("accuracy", tests="accuracy", splits="period", options={"period.at": "2013"})

    def against_analysts(self) -> pd.DataFrame:
        return self.run("against_analysts", tests="compare", options={"compare.versus": [self.require_human()]})

    def rationality(self, test: str) -> pd.DataFrame:
        """One of Appendix D's tests, on Table 3's rows, over all years and on each side of 2013."""
        options: dict[str, Any] = {"period.at": "2013", f"{test}.specs": "within" if test != "mz" else "pooled"}
        if test == "orthogonality":
            options["orthogonality.regressors"] = ["last_outcome", "revision"]
        return self.run(test, options=options, tests=test, splits=["full", "period"], horizons=1)

    def wide_penalties(self) -> pd.DataFrame:
        # An instance, since a ridge by name would inherit the user's alpha, which cannot be set beside a penalty.
        models = {"ridge_wide": Ridge()}
        sweep = {"ridge_wide.penalty": PENALTIES}
        return self.run("wide_sweep", models, {"cg.specs": "within"}, tests=["cg", "accuracy"], sweep=sweep)

    def few_predictors(self) -> tuple[pd.DataFrame, Sequence[str]]:
        every = self.bench.panel.predictors
        kept = self.limited or [name for name in every if name.lower() not in (*RATIOS, *PER_SHARE, "leverage")]
        if not self.limited and len(kept) in (0, len(every)):
            raise NotApplicable("It needs predictors both among and beyond WRDS's ratios, or regularization.limited.")
        models = {f"{model}_limited": model for model in MODELS}
        rows = self.run(
            "limited", models, _SKLEARN_DEFAULTS, tests=["cg", "accuracy"], horizons=[1, 2], predictors=kept
        )
        return rows, kept

    def sweep(self, key: str) -> pd.DataFrame:
        values = [value for place, value in enumerate(SWEEPS[key]) if value in SHOWN[key] or place % self.every == 0]
        model = key.partition(".")[0]
        options = {"cg.specs": "within"}
        return self.run(
            f"{model}_sweep", {model: model}, options, tests=["cg", "accuracy", "trend"], sweep={key: values}
        )

    def by_characteristic(self, role: str) -> pd.DataFrame:
        """The split `paper` sorts on whole-sample averages, at the median, with missing values counted high."""
        self.bench.panel.column(role)  # raises NotApplicable if the data lacks it
        options = {"paper.basis": "whole_sample", "paper.missing": "high"}
        return self.run(role, {"ridge": "ridge", "gbm": "gbm"}, options, tests="cg", splits={"paper": role, role: role})

    def by_background(self, name: str, **settings: Any) -> pd.DataFrame:
        self.require_human()
        panel = self.bench.panel
        if not (panel.has("technical") or f"{self.given}_technical" in panel.given):
            raise NotApplicable(
                "It needs analysts' backgrounds: a `technical` column, or WRDS's detail and backgrounds."
            )
        return self.bench.grid(
            name, forecasters=self.given, splits="tech_2013", **self._period(BACKGROUND_YEARS), **settings
        )
