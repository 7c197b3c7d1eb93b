"""Downloading the raw tables over PostgreSQL, a year at a time."""

import io
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import sql
from pyarrow import csv, parquet

from fbrun import InputError
from fbrun_sources.wrds.layouts import CRSP_TABLES, LAYOUTS, OPTIONAL, kind_of
from fbrun_sources.wrds.raw import UNFINISHED

_STATE = "pull.json"
_TYPES = {"date": pa.date32(), "text": pa.string(), "cusip": pa.string()}
_PASSWORD_FILE = r"%APPDATA%\postgresql\pgpass.conf" if sys.platform == "win32" else "~/.pgpass"
_FROM_THE_START = {"funda"}  # age counts from a firm's first year


def tables(crsp: str, detail: bool) -> list[str]:
    """The names of the tables to download."""
    unwanted = set() if detail else {"detu_epsus"}
    for layout, names in CRSP_TABLES.items():
        if layout != crsp:
            unwanted.update(names)
    return [name for name, layout in LAYOUTS.items() if layout.schema and name not in unwanted]


@contextmanager
def connected(ask_password: Callable[[], str] | None, **server: Any) -> Iterator[psycopg.Connection]:
    """libpq finds the password in .pgpass or PGPASSWORD. Otherwise it is asked for, and never kept."""
    options = {"autocommit": True, **server}
    try:
        try:
            connection = psycopg.connect(**options)
        except psycopg.OperationalError as error:
            if not (ask_password and error.pgconn and error.pgconn.needs_password):
                raise
            connection = psycopg.connect(**options, password=ask_password())
    except psycopg.OperationalError as error:
        raise InputError(
            f"Cannot connect to {server['host']} as {server['user']}: {_first_line(error)}. {_advice(error)}"
        ) from None
    try:
        with connection:
            connection.execute("SET DateStyle = ISO")
            connection.execute("SET extra_float_digits = 3")
            yield connection
    except psycopg.Error as error:
        raise InputError(f"The download stopped: {_first_line(error)}. Run the same command again to go on.") from None


def _advice(error: psycopg.OperationalError) -> str:
    # If the server's patience ends before ours, it hangs up or says that authentication timed out.
    if any(words in str(error) for words in ("timeout", "timed out", "closed")):
        return (
            "WRDS holds a connection until you approve its two-factor prompt (Duo). Run the command again, and approve "
            "the prompt on your phone. If none comes, check that your network lets you reach this host and port."
        )
    return (
        f"Check the user name, and the password in {_PASSWORD_FILE}. A two-factor prompt (Duo) that was denied or "
        "left unanswered also fails the login."
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@dataclass(frozen=True)
class Download:
    connection: psycopg.Connection
    folder: Path
    first_year: int
    report: Callable[[str], object]

    def table(self, name: str) -> None:
        """Download a table into NAME.unfinished/, which becomes NAME/ when it is whole."""
        try:
            columns = self._columns(name)
        except (psycopg.errors.UndefinedTable, psycopg.errors.InsufficientPrivilege) as error:
            if name not in OPTIONAL:
                schema = LAYOUTS[name].schema
                advice = "Check your subscription"
                if schema == "crsp":
                    advice += ", or try the other --crsp format"
                raise InputError(f"Cannot read {schema}.{name}: {_first_line(error)}. {advice}.") from None
            self.report(f"{name}: left out, since it is optional and {_first_line(error)}")
            return
        done = self.folder / name
        working = self.folder / f"{name}{UNFINISHED}"
        rows, last_date = self._extent(name)
        # A new release rebases CRSP's share factors, so years from two releases must never be mixed.
        state = json.dumps({"rows": rows, "last": str(last_date), "from": self.first_year, "columns": columns})
        if _state(done) == state:
            self.report(f"{name}: up to date")
            return
        if done.exists() and _state(done) is None:
            raise InputError(f"{done} was not written by `fbrun wrds pull`. Move it, or choose another folder.")
        if _state(working) != state:
            shutil.rmtree(working, ignore_errors=True)
            working.mkdir(parents=True)
            (working / _STATE).write_text(state)
        for label, condition in self._parts(name, last_date):
            path = working / f"{label}.parquet"
            if not path.exists():
                part = self._fetched(name, columns, condition)
                unfinished = path.with_suffix(UNFINISHED)
                parquet.write_table(part, unfinished)
                unfinished.replace(path)
                self.report(f"{name} {label}: {len(part):,} rows")
        if done.exists():
            old = working.with_suffix(".replaced")
            shutil.rmtree(old, ignore_errors=True)
            shutil.rmtree(done.replace(old))
        working.replace(done)

    def _columns(self, name: str) -> list[str]:
        layout = LAYOUTS[name]
        described = self.connection.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(_qualified(name))).description
        offered = {column.name for column in described or ()}
        absent = [column for column in layout.required if column not in offered]
        if absent:
            raise InputError(f"{layout.schema}.{name} has no {', '.join(absent)}. Export that table from WRDS's site.")
        return [column for column in (*layout.columns, *layout.more) if column in offered]

    def _extent(self, name: str) -> tuple[Any, ...]:
        """The table's number of rows, and its last date."""
        dated_by = LAYOUTS[name].dated_by
        last = sql.SQL("max({})").format(sql.Identifier(dated_by)) if dated_by else sql.SQL("NULL")
        query = sql.SQL("SELECT count(*), {} FROM {}").format(last, _qualified(name))
        return self.connection.execute(query).fetchall()[0]

    def _parts(self, name: str, last_date: Any) -> Iterator[tuple[str, sql.Composable]]:
        if not last_date:
            yield "all", sql.SQL("TRUE")
            return
        column = sql.Identifier(str(LAYOUTS[name].dated_by))
        for year in range(self.first_year, max(last_date.year, self.first_year) + 1):
            start = "0001-01-01" if year == self.first_year and name in _FROM_THE_START else f"{year:04}-01-01"
            yield str(year), sql.SQL("{0} >= {1} AND {0} < {2}").format(column, start, f"{year + 1:04}-01-01")

    def _fetched(self, name: str, columns: list[str], condition: sql.Composable) -> pa.Table:
        wanted = [
            sql.SQL("({0} IS NULL OR {0}::text = ANY({1}))").format(
                sql.Identifier(column), [*values, *LAYOUTS[name].more_values.get(column, ())]
            )
            for column, values in LAYOUTS[name].wanted.items()
            if column in columns
        ]
        query = sql.SQL("COPY (SELECT {} FROM {} WHERE {}) TO STDOUT (FORMAT csv, HEADER)").format(
            sql.SQL(", ").join(map(sql.Identifier, columns)),
            _qualified(name),
            sql.SQL(" AND ").join([condition, *wanted]),
        )
        text = io.BytesIO()
        with self.connection.cursor().copy(query) as copy:
            text.writelines(copy)
        types = {column: _TYPES.get(kind_of(column), pa.float64()) for column in columns}
        options = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
        return csv.read_csv(pa.BufferReader(text.getvalue()), convert_options=options)


def _qualified(name: str) -> sql.Identifier:
    return sql.Identifier(LAYOUTS[name].schema, name)


def _state(folder: Path) -> str | None:
    return (folder / _STATE).read_text() if (folder / _STATE).exists() else None
