"""The calendar, revisions and readers on seeded random inputs, against slow and obvious versions of their rules."""

import csv
import gzip
import io
from calendar import monthrange
from datetime import date, timedelta
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.calendar import MONTHLY
from fbrun.data.panels.asof import cross_sections
from support import sample_rows

SEEDS = range(25)


def month_end(year, month):
    year, month = year + (month - 1) // 12, (month - 1) % 12 + 1
    return date(year, month, monthrange(year, month)[1])


def some_days(random, count, years=300):
    return sorted(date(1850, 1, 1) + timedelta(random.randrange(365 * years)) for _ in range(count))


def as_dates(days):
    return np.array(days, "datetime64[s]")


def test_a_day_up_to_the_fourteenth_is_near_the_end_of_the_month_before():
    days = some_days(Random(0), 5000)
    nearest = [month_end(day.year, day.month - (day.day <= 14)) for day in days]
    assert (MONTHLY.last_day(MONTHLY.period_ending_near(as_dates(days))) == as_dates(nearest)).all()


@pytest.mark.parametrize("months", [1, 3, 12, 25])
def test_months_before_keeps_the_day_where_the_month_has_it(months):
    days = some_days(Random(months), 2000)
    ends = [month_end(day.year, day.month - months) for day in days]
    expected = [end.replace(day=min(day.day, end.day)) for day, end in zip(days, ends, strict=True)]
    assert (MONTHLY.before(as_dates(days), f"{months}m") == as_dates(expected)).all()


@pytest.mark.parametrize("refit", [1, 3, 6, 12])
def test_a_refit_starts_at_the_first_origin_of_each_calendar_block(refit):
    days, first = some_days(Random(refit), 900), {}
    for position, day in enumerate(days):
        first.setdefault((day.year, (day.month - 1) // refit), position)
    cutoffs, starts = MONTHLY.refits(as_dates(days), f"{refit}m")
    assert list(starts) == list(first.values()) and (cutoffs == as_dates(days)[starts]).all()


def test_a_cross_section_is_each_entitys_latest_record_of_the_past_year():
    random = Random(0)
    days, cutoffs = some_days(random, 400, years=8), some_days(random, 40, years=9)
    records = pd.DataFrame({"origin": as_dates(days), "entity": [random.randrange(30) for _ in days]})
    for cutoff, found in zip(cutoffs, cross_sections(records, as_dates(cutoffs), MONTHLY), strict=True):
        latest = {entity: at for at, entity in enumerate(records.entity) if days[at] <= cutoff}
        assert set(found) == {at for at in latest.values() if days[at] >= (cutoff - pd.DateOffset(years=1)).date()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_pairs_periods_by_the_calendar(seed):
    """With gaps, wandering period ends, changed year ends, late filings, stock splits and shuffled rows."""
    random, records = Random(seed), {}
    step, horizon = random.choice([3, 6, 12]), random.choice([1, 2, 3])
    for firm in "ABCDEF":
        month, factor = random.randrange(1, 13), 64
        for _ in range(20):
            month += random.choices([step, 2 * step, step + 1], [12, 2, 1])[0]
            factor /= random.choices([1, 2], [6, 1])[0]
            stated = month_end(1990, month) + timedelta(random.randint(-6, 6))
            filed = stated + timedelta(random.choices([random.randint(20, 70), random.randint(70, 900)], [8, 1])[0])
            records[firm, month] = {"firm": firm, "end": stated, "filed": filed, "eps": random.gauss(), "f": factor}
    expected = {}
    for (firm, month), now in records.items():
        later = records.get((firm, month + horizon * step))
        superseded = any(f == firm and m > month and row["filed"] == now["filed"] for (f, m), row in records.items())
        if later and later["filed"] > now["filed"] and not superseded:
            expected[firm, now["filed"], month_end(1990, month + horizon * step)] = later["eps"] * now["f"] / later["f"]

    frame = pd.DataFrame(random.sample(list(records.values()), len(records)))
    roles = {"entity": "firm", "time": "end", "outcome": "eps", "known_at": "filed", "columns": {"share_factor": "f"}}
    rows = sample_rows(frame, forecasters="random_walk", horizons=horizon, **roles)
    assert {(row.entity, row.origin.date(), row.target.date()): row.actual for row in rows.itertuples()} == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_revision_is_from_the_same_authors_earlier_forecast_at_the_next_horizon(seed):
    random, records = Random(seed), []
    origins, horizon = random.choice(["first", "last"]), random.choice([1, 2])
    for firm in "ABC":
        split = date(random.randint(2002, 2008), 7, 1)
        for year, author, ahead in np.ndindex(10, 2, 3):
            # Horizons overlap a little, so that the forecast at the next one is sometimes not the earlier.
            for day in random.sample(range(125 * ahead, 125 * ahead + 160), random.choice([0, 1, 1, 3])):
                origin, target = date(2000 + year, 12, 31) - timedelta(3 * day + ahead), date(2000 + year, 12, 31)
                row = {"firm": firm, "author": f"a{author}", "origin": origin, "target": target, "h": ahead + 1}
                records.append(row | {"actual": year, "mine": random.gauss(), "f": 3 if origin < split else 1})
    chosen = {}
    for row in sorted(records, key=lambda row: row["origin"], reverse=origins == "last"):
        chosen.setdefault((row["firm"], row["author"], row["target"], row["h"]), row)
    expected = {
        tuple(key): now["mine"] - older["mine"] * now["f"] / older["f"]
        for (*key, h), now in chosen.items()
        if h == horizon and (older := chosen.get((*key, h + 1))) and older["origin"] < now["origin"]
    }

    frame = pd.DataFrame(random.sample(records, len(records)))
    roles = {"entity": "firm", "author": "author", "time": "origin", "target": "target", "outcome": "actual"}
    roles |= {"given": "mine", "horizon_column": "h", "columns": {"share_factor": "f"}}
    rows = sample_rows(frame, "revision", horizons=horizon, origins=origins, **roles)
    found = {(row.entity, row.author, row.target.date()): row.revision for row in rows.itertuples()}
    assert len(expected) > 10 and found == pytest.approx(expected)


def as_saved(random, rows):
    """The file, and the settings that would say how it was written."""
    decimal, group = random.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")])
    layout = random.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d%b%Y", "%b %d, %Y"])
    missing, brackets = random.choice(["", "NA", ".", "#N/A"]), random.random() < 0.3

    def number(value, digits):
        text = f"{value:,.{digits}f}".translate({ord("."): decimal, ord(","): group})
        return f"({text[1:]})" if brackets and text[0] == "-" else text

    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        text, delimiter=random.choice(",;\t|"), quoting=quoting, lineterminator=random.choice(["\n", "\r\n"])
    )
    writer.writerows([["Exported, 2020; draft"], []] * random.randrange(2))
    writer.writerow(map(random.choice([str.lower, str.upper, " {} ".format]), ["id", "day", "value"]))
    for name, day, value, digits in rows:
        writer.writerow([name, day.strftime(layout), missing if np.isnan(value) else number(value, digits)])
        writer.writerows([[]] * (random.random() < 0.1))
    content, path = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig"])), Path("saved.csv")
    path = path.with_suffix(".csv.gz") if random.random() < 0.3 else path
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path, {"decimal": decimal, "date_format": layout}


def read(path, **settings):
    table = fbrun.Inputs(settings=fbrun.Dataset(**settings)).read(path, ["id", "day", "value"])
    return list(table.text("id")), table.dates("day").dates, table.numbers("value")


def test_a_saved_file_is_read_right_or_refused_with_the_option_that_settles_it():
    refused = set()
    for random in map(Random, range(150)):
        digits, size = random.choice([0, 2, 3]), 10 ** random.randrange(7)
        names = random.choices(["NA", "001690", "12345E10", "A, Inc.", 'B "2"', "Société", "x;y|z"], k=4)
        days = random.sample(some_days(random, 20), 4)[: random.choice([1, 2, 4])]
        values = [np.nan if random.random() < 0.2 else round(random.gauss(0, size), digits) for _ in days]
        path, settings = as_saved(random, zip(names, days, values, [digits] * 4, strict=False))
        try:
            found = read(path)
        except fbrun.InputError as refusal:
            refused.add(option := "decimal" if "--decimal" in str(refusal) else "date_format")
            assert f"--{option.replace('_', '-')}" in str(refusal) and "reads" in str(refusal)
            found = read(path, **settings)
        np.testing.assert_equal(found, (names[: len(days)], as_dates(days), np.array(values) + 0.0))
    assert refused == {"decimal", "date_format"}


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.csv.zip", "cut.parquet", "cut.dta", "cut.xlsx"])
def test_a_file_cut_anywhere_is_refused_or_still_whole(name):
    random, path = Random(0), Path(name)
    frame = pd.DataFrame({"id": "A", "day": "2015-12-31", "value": [random.random() for _ in range(300)]})
    writers = {".parquet": frame.to_parquet, ".dta": frame.to_stata, ".xlsx": frame.to_excel}
    writers.get(path.suffix, frame.to_csv)(path)
    content, whole, refusals = path.read_bytes(), read(path), 0
    for length in random.sample(range(len(content)), 40):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_equal(read(path), whole)
        except fbrun.InputError as refusal:
            refusals += name in str(refusal)
    assert refusals >= 38
