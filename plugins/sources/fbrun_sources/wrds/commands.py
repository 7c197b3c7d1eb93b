"""`fbrun wrds`."""

import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from fbrun import Dataset, InputError, Inputs
from fbrun_sources.wrds.layouts import CRSP_TABLES

_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
_crsp = partial(click.option, "--crsp", type=click.Choice(list(CRSP_TABLES)), show_default=True, help="CRSP's format.")
_say = partial(click.echo, err=True)


@click.group()
def wrds() -> None:
    """Get the raw tables from which `--data wrds --set wrds.folder=FOLDER` builds the analyst panel."""


@wrds.command()
@_folder
@click.option("--user", required=True, envvar="PGUSER", help="Your WRDS user name.")
@_crsp(default="ciz")
@click.option("--from", "first_year", default=1980, type=click.IntRange(1900, 2200), show_default=True, metavar="YEAR")
@click.option("--detail", is_flag=True, help="Also each analyst's forecasts, for the technical consensus.")
@click.option("--host", default="wrds-pgdata.wharton.upenn.edu", show_default=True)
@click.option("--port", default=9737, show_default=True)
@click.option("--database", "dbname", default="wrds", show_default=True)
@click.option("--sslmode", default="require", show_default=True)
@click.option(
    "--timeout",
    "connect_timeout",
    default=120,
    type=click.IntRange(2, 3600),
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the login, with its two-factor prompt.",
)
def pull(folder: Path, crsp: str, first_year: int, detail: bool, **server: object) -> None:
    """Download the tables with your own account. If it stops, run it again to go on.

    The password comes from ~/.pgpass or PGPASSWORD, or is asked for. It is never stored. WRDS may send a
    two-factor prompt to your phone, and waits until you approve it.
    """
    if not find_spec("psycopg"):
        raise InputError("This needs psycopg. Install it with: pip install 'fbrun[wrds]'")
    from fbrun_sources.wrds.pull import Download, connected, tables
    from fbrun_sources.wrds.source import SIMULATED_MARK

    if (folder / SIMULATED_MARK).exists():
        raise InputError(f"{folder} holds simulated tables. Choose another folder.")
    ask = partial(click.prompt, "WRDS password", hide_input=True, err=True) if sys.stdin.isatty() else None
    _say("Connecting. If WRDS sends a two-factor prompt (Duo) to your phone, approve it: the login waits for that.")
    try:
        with connected(ask, **server) as connection:
            for name in tables(crsp, detail):
                Download(connection, folder, first_year, _say).table(name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}. Mend that, and run the same command again.") from None
    _say(f"Done. Add the four real-time workbooks, then run: fbrun check --data wrds --set wrds.folder={folder}")


@wrds.command()
@_folder
@click.option("--encoding", metavar="NAME", help="The encoding of text, if it is not UTF-8.")
def fields(folder: Path, encoding: str | None) -> None:
    """List the fields of study and skills in the table `degrees`, and whether each is technical.

    It writes technical_fields.csv to the folder. Edit its column `technical`, and later runs follow it.
    """
    from fbrun_sources.wrds.backgrounds import FIELDS, listed_fields
    from fbrun_sources.wrds.raw import Raw

    raw = Raw(folder, Inputs(settings=Dataset(encoding=encoding)))
    existing = raw.files(FIELDS)
    if existing:
        raise InputError(f"{existing[0]} exists, and may hold your edits. Move it to get a new list.")
    listed = listed_fields(raw)
    path = folder / f"{FIELDS}.csv"
    try:
        listed.to_csv(path, index=False, encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}. Mend that, and run the same command again.") from None
    _say(f"Wrote {path}: {listed.technical.sum():,} of {len(listed):,} fields and skills are technical. Review them.")


@wrds.command()
@_folder
@click.option("--firms", default=400, type=click.IntRange(10, 10_000), show_default=True, help="Listed at any time.")
@click.option("--from", "first_year", default=2000, type=click.IntRange(1966, 2058), show_default=True, metavar="YEAR")
@click.option("--until", "last_year", default=2019, type=click.IntRange(1966, 2058), show_default=True, metavar="YEAR")
@_crsp(default="legacy")
@click.option("--format", "suffix", default="csv", type=click.Choice(["csv", "parquet"]), show_default=True)
@click.option("--seed", default=0, type=click.IntRange(0), show_default=True)
def simulate(folder: Path, firms: int, first_year: int, last_year: int, crsp: str, suffix: str, seed: int) -> None:
    """Write simulated tables in WRDS's layouts, with the quirks of real ones, to a new folder."""
    from fbrun_sources.wrds.simulation.exports import write
    from fbrun_sources.wrds.simulation.market import Market

    if last_year < first_year:
        raise InputError(f"--until {last_year} is before --from {first_year}. Swap them.")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and simulated tables must not mix with others. Choose a new folder.")
    try:
        write(Market(firms, first_year, last_year, seed), folder, crsp, suffix)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}. Mend that, empty the folder, and try again.") from None
    _say(f"Wrote SIMULATED tables. Next: fbrun check --data wrds --set wrds.folder={folder}")
