"""The European Central Bank's Survey of Professional Forecasters, from its files of individual forecasts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fbrun import Dataset, InputError, Inputs, Source, Table, Vintages, read_vintages
from fbrun.calendar import MONTHLY
from fbrun_sources.folders import data_files

_TARGET, _RESPONDENT, _POINT = "TARGET_PERIOD", "FCT_SOURCE", "POINT"
_PERIOD, _VALUE = ("TIME_PERIOD", "TIME PERIOD"), "OBS_VALUE"
_TITLE = r"(?i)INFLATION EXP|CORE INFLATION|GROWTH EXP|EXPECTED UNEMP|ASSUMPTIONS"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LONGEST_ROLLING = 8  # quarters; the first rounds also asked about a month five years on


class _Variable(NamedTuple):
    name: str
    section: str  # how its title starts
    lag: str  # until its outturn is public
    coicop: str = ""  # its code in Eurostat's table of price indexes


_VARIABLES = {
    "HICP": _Variable("inflation", "INFLATION EXP", "1m", "CP00"),
    "CORE": _Variable("core inflation", "CORE INFLATION", "1m", "TOT_X_NRG_FOOD"),
    "RGDP": _Variable("real GDP growth", "GROWTH EXP", "2m"),
    "UNEMP": _Variable("unemployment", "EXPECTED UNEMP", "2m"),
}


@dataclass(frozen=True)
class EcbSPF(Source):
    """The ECB's Survey of Professional Forecasters, from its file for each round.

    Parameters
    ----------
    folder : Path
        The folder that holds the rounds, named as 2024Q2.csv is.
    variable : {"HICP", "CORE", "RGDP", "UNEMP"}
        Inflation, core inflation, real growth or the unemployment rate.
    level : {"mean", "median", "individual"}
        A consensus, or each respondent's forecasts.
    target : {"year", "rolling"}
        Calendar years, or the month or quarter that lies one or two years beyond the latest data.
    outturns : Path, optional
        A CSV file from Eurostat with the columns TIME_PERIOD and OBS_VALUE: the monthly price index, the quarterly
        level of real GDP, or the monthly unemployment rate. For prices, by default a file in `folder` whose name has
        hicp in it.
    """

    folder: Path = Path()
    variable: Literal["HICP", "CORE", "RGDP", "UNEMP"] = "HICP"
    level: Literal["mean", "median", "individual"] = "mean"
    target: Literal["year", "rolling"] = "year"
    outturns: Path | None = None

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        rows = self._of_the_target(self._answers(inputs), inputs)
        if self.level != "individual":
            consensus = rows.groupby(["round", "month"], as_index=False).ecb_spf.agg(self.level)
            rows = pd.DataFrame(consensus).assign(respondent="")
        if self.target == "year":
            rows = _with_missing_rounds(rows, inputs)
        # The answers are in by the end of the quarter's first month.
        origins = rows["round"].to_numpy() - 2
        years_ahead = np.ceil((rows.month - origins) / 12).astype(np.int64)
        rows = rows.assign(
            origin=MONTHLY.last_day(origins),
            quarter=rows["round"] % 12 // 3 + 1,
            target=MONTHLY.last_day(rows.month),
            horizon=years_ahead if self.target == "year" else 4 * years_ahead,
        )
        if self.target == "rolling":
            rows = inputs.ledger.keep(rows, rows.horizon <= _LONGEST_ROLLING, "rounds", "over two years ahead")
        are_the_users = inputs.settings.outturns is not None
        outturns = None if are_the_users else self._outturns(int(rows.month.iloc[-1]), inputs)
        has_outturns = are_the_users or outturns is not None
        rows = rows.drop(columns=["round", "month"])
        outcome = f"euro area {_VARIABLES[self.variable].name}, in percent"
        inputs.labels.update(outcome=outcome, ecb_spf="ECB SPF", authors="respondents")
        return rows if has_outturns else rows.assign(actual=np.nan), Dataset(
            time="origin",
            target="target",
            outcome="actual",
            outturns=outturns,
            lag=None if has_outturns else _VARIABLES[self.variable].lag,
            horizon_column="horizon",
            author="respondent" if self.level == "individual" else None,
            given=("ecb_spf",),
            revision="edition",
            predictors=("history",) if has_outturns else None,
            frequency="annual" if self.target == "year" else "quarterly",
            min_train=20,
        )

    def _answers(self, inputs: Inputs) -> pd.DataFrame:
        """Each one's round (its quarter's last month), respondent, label of the target, and point forecast."""
        files = data_files([self.folder], r"(19|20)\d\dQ[1-4]")
        if not files:
            raise InputError(
                f"There is no round, such as 2024Q2.csv, in {self.folder.resolve()}. Unzip the ECB's individual "
                "forecasts, and name their folder with --set ecb_spf.folder=DIR."
            )
        rounds: dict[str, Path] = {}
        for file in files:
            other = rounds.setdefault(file.name[:6].upper(), file)
            if other != file:
                raise InputError(f"{other} and {file} are the same round. Remove one.")
        return pd.concat([self._round(file, inputs) for file in files], ignore_index=True)

    def _round(self, path: Path, inputs: Inputs) -> pd.DataFrame:
        columns = [_TARGET, _RESPONDENT, _POINT]
        table = inputs.read(path, columns, only=columns)
        labels = table.text(_TARGET)
        is_title = labels.str.match(_TITLE)
        if not labels.str.match(_VARIABLES["RGDP"].section, case=False).any():
            raise InputError(
                f"{path.name} lacks the titles of its sections, such as GROWTH EXPECTATIONS. Download it again."
            )
        # The first section's title is above the header.
        sections = labels.where(is_title).ffill().fillna(_VARIABLES["HICP"].section).str.upper()
        is_answer = labels.notna() & ~is_title & (labels.str.upper() != _TARGET)
        answers = table.select(np.flatnonzero(is_answer & sections.str.startswith(_VARIABLES[self.variable].section)))
        months, is_year = _targets(answers)
        return pd.DataFrame(
            {
                "round": 12 * (int(path.name[:4]) - 1970) + 3 * int(path.name[5]) - 1,
                "respondent": answers.text(_RESPONDENT),
                "month": months,
                "is_year": is_year,
                "ecb_spf": answers.numbers(_POINT),
            }
        )

    def _of_the_target(self, answers: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
        ledger = inputs.ledger
        ledger.start("rounds", f"answers on {self.variable}", len(answers))
        reason = "a rolling target" if self.target == "year" else "a calendar year"
        answers = ledger.keep(answers, answers.is_year == (self.target == "year"), "rounds", reason)
        answers = ledger.keep(answers, answers.ecb_spf.notna(), "rounds", "no point forecast")
        if answers.empty:
            raise InputError(f"No round in {self.folder} has a forecast of {self.variable}. Add later rounds.")
        return answers.drop(columns="is_year")

    def _outturns(self, any_target: int, inputs: Inputs) -> Vintages | None:
        variable, path = _VARIABLES[self.variable], self.outturns
        if path is None and variable.coicop:
            found = data_files([self.folder], ".*hicp.*")
            if len(found) > 1:
                raise InputError(f"{found[0]} and {found[1]} could both hold the outturns. Set ecb_spf.outturns=FILE.")
            path = found[0] if found else None
        if path is None:
            inputs.ledger.warn("There are no outturns, so only `nordhaus` can run. Name them with ecb_spf.outturns.")
            return None
        table = _one_series(inputs.read(path, [_PERIOD, _VALUE]), variable.coicop)
        period = next(filter(table.has, _PERIOD))
        series = read_vintages(table, period, _VALUE, lag=variable.lag, ledger=inputs.ledger)
        inputs.ledger.note(
            f"The outturns are from {path.name}, as last revised. Each is taken to be public {variable.lag} after its "
            "period."
        )
        if self.target == "year":
            series = series.averaged(12)
        if self.variable != "UNEMP":
            series = series.growth(series.calendar.season)
        if self.target == "year" or series.calendar.step == 3:
            return series
        # Of a monthly series, the survey asks about every third month.
        records = series.records[(series.records.period - any_target) % 3 == 0]
        return Vintages(records, series.entities, series.averaged(3).calendar, series.name, is_revised=False)


def _targets(answers: Table) -> tuple[np.ndarray, np.ndarray]:
    """From labels such as 2025, 2025Q4 and 2025Mar: each one's last month, and whether it is a year."""
    parts = answers.text(_TARGET).str.lower().str.extract(r"^(\d{4})(|q[1-4]|[a-z]{3})$")
    ends = {"": 11} | {f"q{n}": 3 * n - 1 for n in range(1, 5)} | {name: at for at, name in enumerate(_MONTHS)}
    months = 12 * (parts[0].astype(float) - 1970) + parts[1].map(ends).astype(float)
    if months.isna().any():
        raise InputError(
            f"{answers.cell(int(months.isna().argmax()), _TARGET)}: a target should be like 2025, 2025Q4 or 2025Mar. "
            "Download the file again, and do not save it from a spreadsheet."
        )
    return months.to_numpy(np.int64), (parts[1] == "").to_numpy(bool)


def _with_missing_rounds(rows: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
    """A blank edition stands for each round that has no file, so that no revision spans it."""
    rounds = rows["round"].unique()
    after_a_gap = rows[~(rows["round"] - 3).isin(rounds) & (rows["round"] > rounds.min())]
    if after_a_gap.empty:
        return rows
    n_missing = np.ptp(rounds) // 3 + 1 - len(rounds)
    inputs.ledger.note(f"Rounds missing between the first and the last: {n_missing}. No revision spans one.")
    return pd.concat([after_a_gap.assign(round=after_a_gap["round"] - 3, ecb_spf=np.nan), rows], ignore_index=True)


def _one_series(table: Table, coicop: str) -> Table:
    """Eurostat's downloads hold any number of items, areas and units."""
    if coicop and table.has("coicop"):
        table = table.select(np.flatnonzero(table.text("coicop").str.partition(":")[0] == coicop))
        if not len(table):
            raise InputError(f"{table.name} has no row whose coicop is {coicop}. Download that index, with its codes.")
    for column in filter(table.has, ("geo", "unit", "s_adj", "na_item", "age", "sex")):
        values = table.text(column).dropna().unique()
        if len(values) > 1:
            raise InputError(
                f"{table.name} has several values of {column}, such as {values[0]} and {values[1]}. Download one."
            )
        if column == "unit" and len(values) and values[0].startswith(("RCH", "CLV_PCH")):
            raise InputError(f"{table.name} holds rates of change ({values[0]}). Download the index or the level.")
    return table
