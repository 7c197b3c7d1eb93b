"""Tables 1-10 and S1, and Figures 1-2."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from fbrun import Chart, Exhibit, NotApplicable, Plot, Series, TextTable
from fbrun.formatting import T_NOTE
from fbrun_studies.journal import STATISTICS, Sheet, pick, value, where
from fbrun_studies.regularization.columns import HEADLINE, PAPERS_SPEC, SPECS_NOTE, Column, slopes
from fbrun_studies.regularization.grids import MODELS, PENALTIES, SHOWN, SWEEPS, Grids
from fbrun_studies.sentences import REACTION, Words, findings, with_holm

_CHARACTERISTICS = {"Book to market": ("bm",), "Return on assets": ("roa",), "Debt to assets": ("debt_at", "leverage")}
_PERIODS = {"all": "Full sample", "before 2013": "Before 2013", "from 2013": "From 2013"}
_KINDS = {"technical": "Technical", "non-technical": "Non-technical"}
_SWEPT = {"ridge.alpha": "Panel A: Ridge's penalty", "gbm.learning_rate": "Panel B: Boosting's learning rate"}
_SECOND_STAGE = {
    "revision": "Revision",
    "predicted_error": "Predicted error",
    "profitability": "Profitability",
    "roa": "Return on assets",
}
_YEARS = {1: "One year ahead", 2: "Two years ahead"}
_AXES = {"ridge.alpha": "penalty", "gbm.learning_rate": "learning rate (lower regularizes more)"}
_ACCURACY = Words(
    below="The analysts are less accurate than {}.",
    above="The analysts are more accurate than {}.",
    neither="The analysts' accuracy cannot be told from that of {}.",
)
_TREND = Words(
    below="The slope falls with regularization for {}.",
    above="The slope rises with regularization for {}.",
    neither="The slope is not found to change with regularization for {}.",
)
_CHANGE = Words(
    below="From 2013 the slope is lower for {}.",
    above="From 2013 the slope is higher for {}.",
    neither="From 2013 no change in the slope is found for {}.",
)
_DIFFERENCE = Words(
    below="Technical analysts moved further toward overreaction than {}.",
    above="Technical analysts moved further toward underreaction than {}.",
    neither="Technical analysts are not found to have changed differently from {}.",
)
_INVESTMENT = Words(
    below="Investment moves against the predictable error of {}.",
    above="Investment follows the predictable error of {}.",
    neither="Investment is not found to follow the predictable error of {}.",
)


def forecasters(grids: Grids, **key: object) -> list[Column]:
    return [Column(label, {"forecaster": name, **key}) for name, label in grids.names.items()]


def lacks_human(grids: Grids) -> list[str]:
    return [] if grids.human else ["The data has no analysts' forecasts. Name their column with --given."]


def summary(grids: Grids) -> Exhibit:
    firm = {"Outcome": "actual"}
    absent = []
    for label, names in _CHARACTERISTICS.items():
        column = next(filter(grids.bench.panel.has, names), None)
        if column:
            firm[label] = column
        else:
            absent.append(f"{label} needs a column {names[0]}.")
    options = {"summary.of": [*firm.values(), "forecast", "error", "revision"]}
    rows = grids.run("summary", tests="summary", options=options)

    def panel(letter: str, title: str, lines: dict[str, tuple[str | None, str]]) -> TextTable:
        sheet = Sheet(f"Panel {letter}: {title}", [*STATISTICS.values(), "N"], numbered=False)
        for label, (name, variable) in lines.items():
            sheet.described(label, rows, forecaster=name, spec=variable)
        sheet.quote(grids.quoted(f"1{letter}"))
        return sheet.table()

    panels = [panel("A", "Firm characteristics", {label: ("ridge", name) for label, name in firm.items()})]
    for letter, variable in zip("BCD", ("forecast", "error", "revision"), strict=True):
        lines = {label: (name, variable) for name, label in grids.names.items()}
        panels.append(panel(letter, f"{variable.capitalize()}s", lines))
    return Exhibit(
        panels=panels,
        notes=["The rows of Table 3. The error is the actual less the forecast.", *absent, *lacks_human(grids)],
    )


def accuracy(grids: Grids) -> Exhibit:
    overall = where(grids.main(1), test="accuracy")
    rows = where(pd.concat([overall, grids.accuracy_by_period()]), headline=True)
    cells = list(product(_PERIODS, ("mse", "mae")))
    losses = Sheet(
        "Panel A: Losses", [term.upper() for _, term in cells], [_PERIODS[group] for group, _ in cells], numbered=False
    )
    wins = Sheet("Panel B: Share of rows on which a model beats the analysts", list(_PERIODS.values()), numbered=False)
    for name, label in grids.names.items():
        losses.line(label, (value(pick(rows, forecaster=name, group=group, term=term)) for group, term in cells))
        if name in MODELS:
            wins.line(label, (value(pick(rows, forecaster=name, group=group, term="win_rate")) for group in _PERIODS))
    losses.quote(grids.quoted("2A"))
    wins.quote(grids.quoted("2B"))
    note = "The rows of Table 3, divided by the date of the forecast."
    if not grids.human:
        return Exhibit(panels=[losses.table()], notes=[note, *lacks_human(grids)])
    gaps = where(grids.against_analysts(), term="loss", headline=True)
    tests = Sheet("Panel C: Squared error, less the analysts'", list(MODELS.values()), numbered=False)
    tests.coefficients("Weighted mean difference", [pick(gaps, forecaster=name) for name in MODELS])
    return Exhibit(
        panels=[losses.table(), wins.table(), tests.table()],
        notes=[note, "A tie is half a win. Panel C is an addition, and weights rows as the headline does.", T_NOTE],
        findings=findings(gaps, _ACCURACY, grids.name),
    )


def win_rates(grids: Grids) -> Exhibit:
    grids.require_human()
    rows = where(grids.main(1), term="win_rate").query("period != 'all'")
    plots = []
    for name, label in MODELS.items():
        years = where(rows, forecaster=name)
        if len(years):
            series = Series(years.period.astype(int), years.estimate, style="both")
            plots.append(Plot([series], title=label, x_label="fiscal year", y_label="win rate", level=0.5))
    if not plots:
        raise NotApplicable("No model has a forecast in common with the analysts.")
    return Exhibit(
        charts=[Chart("figure 1", "The share of each year's rows on which a model beats the analysts.", plots)]
    )


def main_slopes(grids: Grids, horizon: int) -> Exhibit:
    rows = grids.main(horizon)
    sheet = slopes("", rows, forecasters(grids), grids.quoted(str(2 + horizon)))
    notes = [
        f"The forecast error {_YEARS[horizon].lower()}, regressed on the revision of that forecast.",
        SPECS_NOTE,
        *lacks_human(grids),
    ]
    return Exhibit(panels=[sheet.table()], notes=notes, findings=findings(where(rows, test="cg"), REACTION, grids.name))


def few_predictors(grids: Grids) -> Exhibit:
    rows, kept = grids.few_predictors()
    columns = []
    for horizon, span in _YEARS.items():
        for name, label in MODELS.items():
            columns.append(Column(label, {"forecaster": f"{name}_limited", "horizon": horizon}, span))
    notes = [f"The models have scikit-learn's default settings, and these predictors: {', '.join(kept)}.", SPECS_NOTE]
    if grids.show_published:
        notes.append("The published two-year columns repeat one-year sample sizes, so they are a poor target.")
    sheet = slopes("", rows, columns, grids.quoted("5"))
    models = where(rows[rows.forecaster != grids.human], test="cg")
    sentences = findings(models, REACTION, lambda row: f"{grids.name(row)} {_YEARS[row.horizon].lower()}")
    return Exhibit(panels=[sheet.table()], notes=notes, findings=sentences)


def intensity(grids: Grids) -> Exhibit:
    panels = []
    trends = []
    for key, title in _SWEPT.items():
        rows = grids.sweep(key)
        model = key.partition(".")[0]
        columns = [Column(shown, {"forecaster": model, "variant": shown}) for shown in SHOWN[key]]
        panels.append(slopes(title, rows, columns, grids.quoted(f"6{model}")).table())
        trends.append(where(rows, test="trend", forecaster=model))
    sheet = Sheet("Panel C: The slope on the rank of regularization", ["Ridge", "Boosting"])
    for heading, spec in ((PAPERS_SPEC, "within"), (HEADLINE, "weighted")):
        sheet.block(heading)
        independent = [pick(rows, spec=spec, term="rank_independent") for rows in trends]
        sheet.coefficients("Slopes taken as independent", independent)
        sheet.sizes(independent)
        sheet.coefficients("Joint bootstrap", [pick(rows, spec=spec, term="rank") for rows in trends])
    sheet.quote(grids.quoted("6C"))
    note = (
        "A higher penalty and a lower learning rate regularize more. In Panel C all the slopes come from one sample, "
        "so only the bootstrap, which estimates them all again in each draw, gives a valid standard error."
    )
    return Exhibit(
        panels=[*panels, sheet.table()],
        notes=[note, SPECS_NOTE],
        findings=findings(pd.concat(trends), _TREND, grids.name),
    )


def intensity_curves(grids: Grids) -> Exhibit:
    def curves(key: str) -> Iterator[Series]:
        for label, spec in ((HEADLINE, "weighted"), (PAPERS_SPEC, "within")):
            rows = where(grids.sweep(key), test="cg", spec=spec).query("variant != ''")
            yield Series(rows.variant.astype(float), rows.estimate, label, low=rows.conf_low, high=rows.conf_high)

    plots = [
        Plot(list(curves(key)), title=_SWEPT[key], x_label=_AXES[key], y_label="slope on revision", level=0)
        for key in SWEEPS
    ]
    return Exhibit(charts=[Chart("figure 2", "Slopes of error on revision, with 95% intervals.", plots)])


def wide_penalties(grids: Grids) -> Exhibit:
    rows = grids.wide_penalties()
    span = "Penalty for each training row"
    columns = [Column(shown, {"forecaster": "ridge_wide", "variant": shown}, span) for shown in PENALTIES]
    note = (
        "An addition. Table 6's penalties are on a sum over thousands of rows, so they barely shrink a forecast. These "
        "are the theory's: a penalty of 1 halves the weight on a lone predictor."
    )
    swept = where(rows, test="cg", forecaster="ridge_wide")
    sentences = findings(swept, REACTION, lambda row: f"a penalty of {row.variant}")
    return Exhibit(panels=[slopes("", rows, columns, None).table()], notes=[note, SPECS_NOTE], findings=sentences)


def heterogeneity(grids: Grids) -> Exhibit:
    panels = []
    notes = []
    sentences = []
    for letter, role, label in (("A", "rd", "R&D"), ("B", "age", "Age")):
        try:
            rows = grids.by_characteristic(role)
        except NotApplicable as reason:
            notes.append(f"Panel {letter} is not made. {reason}")
            continue
        columns = []
        for name in (grids.human, "ridge", "gbm"):
            for group in ("low", "high", "interaction"):
                key = {"forecaster": name, "group": group, "split": "paper"}
                columns.append(Column(group.capitalize(), key, span=grids.names[name], headline_key={"split": role}))
        terms = {"revision": "Revision", f"revision:{role}": f"Revision \N{MULTIPLICATION SIGN} {label}"}
        panels.append(slopes(f"Panel {letter}: {label}", rows, columns, grids.quoted(f"7{letter}"), terms).table())
        trait = label if role == "rd" else "the firm's age"
        words = Words(
            below=f"The slope falls with {trait} for {{}}.",
            above=f"The slope rises with {trait} for {{}}.",
            neither=f"The slope is not found to vary with {trait} for {{}}.",
        )
        sentences += findings(where(rows, split=role, group="interaction", term=f"revision:{role}"), words, grids.name)
    if not panels:
        raise NotApplicable(" ".join(notes))
    note = (
        "The paper's groups sort on each firm's average over the whole sample, at the median, with missing values "
        "counted high; that uses the future. The headline's sort on the value public at each origin. Interactions "
        "use that value, and include its level."
    )
    return Exhibit(panels=panels, notes=[*notes, note, SPECS_NOTE], findings=sentences)


def adoption(grids: Grids) -> Exhibit:
    rows = grids.by_background("adoption", tests="cg")
    columns = []
    for when in ("before 2013", "from 2013"):
        columns += [Column(label, {"group": f"{kind}, {when}"}, _PERIODS[when]) for kind, label in _KINDS.items()]
    changes = {f"{kind}, change": label for kind, label in _KINDS.items()}
    changes["difference-in-differences"] = "Difference"
    columns += [Column(label, {"group": group}, "Change") for group, label in changes.items()]
    sheet = slopes("", rows, columns, grids.quoted("8"))
    judged = with_holm(rows[rows.group.isin(list(changes))])
    is_gap = judged.group == "difference-in-differences"
    sentences = _CHANGE.about(judged[~is_gap], _kind) + _DIFFERENCE.about(judged[is_gap], lambda _: "the others")
    return Exhibit(panels=[sheet.table()], notes=[SPECS_NOTE], findings=sentences)


def _kind(row: Any) -> str:
    return f"{row.group.partition(',')[0]} analysts"


def levels(grids: Grids) -> Exhibit:
    signals = {"investment": ("A", "Investment"), "debt_issuance": ("B", "Net debt issuance")}
    absent = [
        f"The data has no '{name}' column. Name one with --column {name}=COLUMN."
        for name in signals
        if not grids.bench.panel.has(name)
    ]
    if len(absent) == len(signals):
        raise NotApplicable(" ".join(absent))
    rows = grids.levels()
    panels = []
    sentences = []
    for name, (letter, label) in signals.items():
        if grids.bench.panel.has(name):
            title = f"Panel {letter}: {label}"
            quoted = grids.quoted(f"9{letter}")
            panels.append(slopes(title, rows, forecasters(grids), quoted, terms={name: label}, test="levels").table())
            words = Words(
                below=f"After high {label.lower()}, the forecasts of {{}} are too high.",
                above=f"After high {label.lower()}, the forecasts of {{}} are too low.",
                neither=f"{label} is not found to predict the errors of {{}}.",
            )
            sentences += findings(where(rows, test="levels", term=name), words, grids.name)
    notes = [
        "The forecast error two years ahead, regressed on the level of a signal.",
        SPECS_NOTE,
        *absent,
        *lacks_human(grids),
    ]
    return Exhibit(panels=panels, notes=notes, findings=sentences)


def real_effects(grids: Grids) -> Exhibit:
    traced = grids.bench.panel.has("traced")
    options = {"real_effects.screen": "traced", "real_effects.above": 0.4} if traced else {}
    rows = grids.by_background("real_effects", tests="real_effects", options=options)
    groups = [f"{kind}, from 2013" for kind in _KINDS]
    controls = set(rows.term) - {"", "revision", "predicted_error"}
    sheet = Sheet("", [*_KINDS.values()] * 2, ["Error"] * 2 + ["Change in investment"] * 2)
    papers_spec = "The paper's specification: firm effects in the first stage"
    for heading, spec in ((papers_spec, "within"), (HEADLINE, "weighted")):
        lines = {}
        for term in ("revision", "predicted_error", *sorted(controls)):
            lines[term] = [pick(rows, group=group, spec=spec, term=term) for group in groups]
        sheet.block(heading)
        for term, line in lines.items():
            # The first two columns are the first stage, and the last two the second.
            cells = [*line, None, None] if term == "revision" else [None, None, *line]
            sheet.coefficients(_SECOND_STAGE.get(term, term), cells)
        sheet.sizes([*lines["revision"], *lines["predicted_error"]], fit=False)
    sheet.quote(grids.quoted("10"))
    if traced:
        screen_note = "The second stage keeps rows on which over 40% of analysts have a known background."
    else:
        screen_note = "The second stage keeps every row, since the data does not say how many backgrounds are known."
    notes = [
        "Forecasts from 2013 on. The second stage's standard errors are bootstrapped over both stages.",
        "The paper's stages have year effects, and its predicted error includes a firm effect, which holds later "
        "errors. The headline has no effects, and in both stages divides each row by its error's likely size.",
        screen_note,
        T_NOTE,
    ]
    return Exhibit(
        panels=[sheet.table()],
        notes=notes,
        findings=findings(where(rows[rows.group.isin(groups)], term="predicted_error"), _INVESTMENT, _kind),
    )
