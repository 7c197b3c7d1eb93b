"""A file as people save it gives the clean file's result, or a message that names the cause."""

import gzip
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import fbrun
from fbrun.data.cells.dates import parse_dates
from fbrun.data.cells.numbers import parse_numbers
from fbrun.data.cells.parsing import Unreadable
from support import HISTORY, history

ODD_NAMES = {"F000": "NA", "F001": "001690", "F002": "12345E10", "F003": "Société"}


@pytest.fixture(scope="module")
def clean():
    return history(firms=30, years=7, holes=0.1).replace({"firm": ODD_NAMES})


def forecasts(data, **settings):
    return fbrun.run(data, forecasters="ridge", tests="accuracy", known_at="filed", **HISTORY, **settings).forecasts


def as_dates(frame):
    return frame.assign(fyend=frame.fyend.dt.date, filed=frame.filed.dt.date)


def with_title(frame, path):
    Path(path).write_text(
        "Earnings, by firm\n\n" + frame.to_csv(index=False).replace("\n", "\n,,,,,,,\n\n", 3), "utf-8"
    )


def second_sheet(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["from the filings"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False, na_rep="#N/A")


WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "windows.csv": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "wrds.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", date_format="%Y%m%d", na_rep="."),
    "sas.txt": lambda frame, path: frame.to_csv(path, index=False, sep="|", date_format="%d%b%Y", na_rep="NA"),
    "american.csv": lambda frame, path: frame.to_csv(path, index=False, date_format="%m/%d/%Y"),
    "capitals.csv": lambda frame, path: frame.rename(columns=lambda name: f" {name.upper()}").to_csv(path, index=False),
    "titled.csv": with_title,
    "packed.csv.gz": lambda frame, path: Path(path).write_bytes(gzip.compress(frame.to_csv(index=False).encode())),
    "packed.zip": lambda frame, path: frame.to_csv(
        path, index=False, compression={"method": "zip", "archive_name": "a.csv"}
    ),
    "floats.csv": lambda frame, path: frame.to_csv(path, index=False, date_format="%Y%m%d.0"),
    "plain.parquet": lambda frame, path: frame.to_parquet(path),
    "typed.parquet": lambda frame, path: (
        as_dates(frame).assign(rd=frame.rd.map(lambda value: Decimal(repr(value)))).set_index("firm").to_parquet(path)
    ),
    "plain.dta": lambda frame, path: frame.to_stata(
        path, write_index=False, version=118, convert_dates={"fyend": "td"}
    ),
    "monthly.dta": lambda frame, path: frame.to_stata(
        path, write_index=False, version=118, convert_dates={"fyend": "tm"}
    ),
    "plain.xpt": lambda frame, path: pyreadstat.write_xport(as_dates(frame), path),
    "plain.sas7bdat": lambda frame, path: pyreadstat.write_sas7bdat(as_dates(frame), path),
    "plain.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "second_sheet.xlsx": second_sheet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_forecasts(clean, name):
    WRITERS[name](clean.copy(), name)
    expected = forecasts(clean)
    assert set(ODD_NAMES.values()) < set(expected.entity)
    pd.testing.assert_frame_equal(forecasts(name), expected, rtol=1e-12 if "xlsx" in name else 0, atol=0)


def test_another_encoding_is_refused_until_it_is_named(clean):
    clean.to_csv("old.csv", index=False, encoding="cp1252")
    with pytest.raises(fbrun.InputError, match="--encoding"):
        forecasts("old.csv")
    pd.testing.assert_frame_equal(forecasts("old.csv", encoding="cp1252"), forecasts(clean))


def test_two_sheets_that_fit_are_refused_until_one_is_named(clean):
    with pd.ExcelWriter("two.xlsx") as book:
        clean.assign(eps=0).to_excel(book, sheet_name="Old", index=False)
        clean.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(fbrun.InputError, match=r"sheets Old, New\. Pick one with --sheet"):
        forecasts("two.xlsx")
    pd.testing.assert_frame_equal(forecasts("two.xlsx", sheet="New"), forecasts(clean))


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("firm,fyend,filed,eps\n", "no rows"),
        ("firm,fyend,filed,epss\nA,2001,2002,1\n", "no column 'eps'. Did you mean 'epss'"),
        ("firm,fyend,filed,eps,EPS,eps\nA,2001,2002,1,1,1\n", "2 columns called 'eps'"),
        (
            "title\nfirm,fyend,filed,eps\n\n \nA,2001,2002,1\nA,2002,2003,oops\n",
            "line 6, column 'eps': 'oops' is not a number",
        ),
        (
            "firm,fyend,filed,eps,x\nA,2001,2002,1,1\nA,2002,2003,1,2\nA,2003,2004,1,t.b.d.\n",
            "line 4, column 'x'.*--predictors",
        ),
        ("firm,fyend,filed,eps,x\nA,2001,2002,1,1\nA,2002,2003,1", "line 3, has 4 fields where the header has 5"),
        ("firm,fyend,filed,eps\nA,2001,2002,1\nA,2002,2003,1,200\n", "line 3, has 5 fields"),
        ("firm,fyend,filed,eps\nA,2001,01/02/2002,1\nA,2002,03/02/2003,1\n", "line 2.*day/month.*--date-format"),
        ("firm,fyend,filed,eps\nA,2001,2002-02-30,1\n", "'2002-02-30' is not a date"),
        ("firm;fyend;filed;eps\nA;2001;2002;1.234\nA;2002;2003;12\n", "'1.234' reads two ways.*--decimal"),
        ("firm,fyend,filed,eps\nA,2001-01,2002,1\nA,2001-06,2003,1\n", "150 days apart.*--frequency"),
    ],
)
def test_refusals_name_the_cause(text, message):
    Path("bad.csv").write_text(text)
    with pytest.raises(fbrun.InputError, match=message):
        forecasts("bad.csv")


@pytest.mark.parametrize("suffix", ["parquet", "dta", "xlsx", "sas7bdat"])
def test_a_truncated_file_is_refused(clean, suffix):
    path = Path(f"plain.{suffix}")
    WRITERS[path.name](clean.copy(), path.name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(fbrun.InputError, match="cannot be read"):
        forecasts(path)


def test_a_zip_of_several_files_is_refused(clean):
    with zipfile.ZipFile("two.zip", "w") as archive:
        for name in ("a.csv", "__MACOSX/._a.csv", "b.csv"):
            archive.writestr(name, clean.to_csv())
    with pytest.raises(fbrun.InputError, match=r"holds a\.csv, b\.csv, not one text file"):
        forecasts("two.zip")


def test_spaces_and_accents_that_look_alike_name_one_entity(clean):
    spaced = clean.assign(firm="Th\u00e9 " + clean.firm)
    mixed = spaced.assign(firm=spaced.firm.where(spaced.index % 2 == 0, "The\u0301\u00a0" + clean.firm + " "))
    pd.testing.assert_frame_equal(forecasts(mixed), forecasts(spaced))


def test_a_spare_date_column_is_not_taken_for_numbers(clean):
    WRITERS["german.csv"](clean.assign(audited=clean.filed), "german.csv")
    pd.testing.assert_frame_equal(forecasts("german.csv"), forecasts(clean))


def test_infinities_count_as_missing(clean):
    wild = clean.assign(assets=clean.assets.fillna(np.inf))
    pd.testing.assert_frame_equal(forecasts(wild), forecasts(clean))
    notes = fbrun.run(wild, forecasters="ridge", tests="accuracy", **HISTORY).notes
    assert f"assets has {clean.assets.isna().sum()} infinite values, treated as missing." in notes


def text(*values):
    return pd.Series(values, dtype="str")


@pytest.mark.parametrize(
    "values, decimal, expected",
    [
        (["1,234.5", "(2.5)", "$3", "-$1,000"], None, [1234.5, -2.5, 3, -1000]),
        (["\u22124", "1e-3", ".5", "12.5%"], None, [-4, 0.001, 0.5, 0.125]),
        (["1.234,5", "1 234,5", "0,123", "7"], None, [1234.5, 1234.5, 0.123, 7]),
        (["TRUE", "False", ""], None, [1, 0, np.nan]),
        (["1.234", "0.500"], None, [1.234, 0.5]),
        (["1.234", "#N/A", ".a"], ",", [1234, np.nan, np.nan]),
    ],
)  # fmt: skip
def test_numbers(values, decimal, expected):
    np.testing.assert_array_equal(parse_numbers(text(*values), decimal), expected)


@pytest.mark.parametrize("values", [["1,5", "1.5"], ["1,23,4"], ["-"], ["1,234"], ["0x10"], ["1 2"]])
def test_doubtful_numbers_are_refused(values):
    with pytest.raises(Unreadable):
        parse_numbers(text(*values))


@pytest.mark.parametrize(
    "value, layout, expected",
    [
        ("2015:Q3", None, "2015-09-30"),
        ("Q1 2016", None, "2016-03-31"),
        ("2016m2", None, "2016-02-29"),
        ("201507", None, "2015-07-31"),
        ("2015-07-03T16:30:00-04:00", None, "2015-07-03T16:30"),
        ("7/31/2015 0:00", None, "2015-07-31"),
        ("Jul 3, 2015", None, "2015-07-03"),
        ("01/02/15", "%d/%m/%y", "2015-02-01"),
        ("2015", "%d/%m/%y", "2015-12-31"),
    ],
)
def test_dates(value, layout, expected):
    assert parse_dates(text(value, ""), layout).dates[0] == np.datetime64(expected)


@pytest.mark.parametrize("value", ["20454", "12/31/15", "2015Q5", "31-Dec-65"])
def test_doubtful_dates_are_refused(value):
    with pytest.raises(Unreadable):
        parse_dates(text(value))
