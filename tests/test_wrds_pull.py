"""`fbrun wrds pull`, against the local PostgreSQL that .ci/postgres starts, loaded with simulated tables."""

import json
import os
import shutil
import uuid
from pathlib import Path

import pandas as pd
import pytest

import fbrun
from fbrun_sources.wrds.layouts import LAYOUTS
from fbrun_sources.wrds.simulation import exports
from fbrun_sources.wrds.simulation.market import Market

psycopg = pytest.importorskip("psycopg")
PORT = os.environ.get("FBRUN_TEST_POSTGRES_PORT")
pytestmark = [pytest.mark.skipif(not PORT, reason="needs a local PostgreSQL: run `.ci/postgres make test`")]
PASSWORD = "s3cret-of-the-researcher"
TYPES = {"M": "date", "f": "double precision", "i": "double precision"}


@pytest.fixture
def server(monkeypatch):
    """A database and an account of the test's own, so that tests can run side by side."""
    name, local = (
        f"test_{uuid.uuid4().hex}",
        {"host": "127.0.0.1", "port": PORT, "user": "postgres", "autocommit": True},
    )
    with psycopg.connect(**local) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    for crsp in ("legacy", "ciz"):
        exports.write(Market(40, 2010, 2013, seed=1), Path(crsp), crsp, "parquet")
    with psycopg.connect(dbname=name, **local) as admin:
        for table, layout in LAYOUTS.items():
            if layout.schema:
                rows = pd.read_parquet(next(Path().glob(f"*/{table}.parquet")))
                columns = ", ".join(f'"{column}" {TYPES.get(rows[column].dtype.kind, "varchar")}' for column in rows)
                admin.execute(f"CREATE SCHEMA IF NOT EXISTS {layout.schema}")
                admin.execute(f"CREATE TABLE {layout.schema}.{table} ({columns})")
                with admin.cursor().copy(f"COPY {layout.schema}.{table} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(rows.to_csv(index=False, header=False))
                admin.execute(f"GRANT USAGE ON SCHEMA {layout.schema} TO {name}")
                admin.execute(f"GRANT SELECT ON {layout.schema}.{table} TO {name}")
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        yield (
            admin,
            f"wrds pull raw --host 127.0.0.1 --port {PORT} --sslmode disable "
            f"--database {name} --user {name} --from 2008",
        )


def panel(folder):
    return fbrun.check("wrds", options={"wrds.folder": folder}).table


@pytest.mark.parametrize("crsp", ["legacy", "ciz"])
def test_the_download_builds_the_same_panel_and_holds_no_password(server, cli, crsp):
    result = cli(f"{server[1]} --detail --crsp {crsp}")
    assert result.exit_code == 0 and Path("raw/firm_ratio/2012.parquet").exists()
    for path in Path(crsp).iterdir():
        if path.stem == "degrees" or path.stem not in LAYOUTS:
            shutil.copy(path, "raw")
    pd.testing.assert_frame_equal(panel("raw"), panel(crsp), check_exact=True)
    annual = (fbrun.check("wrds_annual", options={"wrds_annual.folder": each}).table for each in ("raw", crsp))
    pd.testing.assert_frame_equal(*(table[["gvkey", "origin", "return_1"]] for table in annual))
    run = cli("--data wrds --set wrds.folder=raw --forecaster analysts --test mz --debug")
    assert run.exit_code == 0 and len(json.loads(Path("fbrun-out/manifest.json").read_text())["data"]["files"]) > 30
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert PASSWORD not in result.output + run.output and PASSWORD.encode() not in written


def test_a_broken_download_resumes_and_a_new_release_starts_afresh(server, cli, monkeypatch):
    from fbrun_sources.wrds.pull import Download

    admin, line = server
    fetch = Download._fetched

    def until_cut_off(download, name, *arguments):
        if Path("raw/msf_v2.unfinished/2011.parquet").exists():
            admin.execute("SELECT pg_terminate_backend(%s, 5000)", [download.connection.info.backend_pid])
        return fetch(download, name, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Download, "_fetched", until_cut_off)
        broken = cli(line)
    assert broken.exit_code == 2 and "Run the same command again" in broken.stderr
    assert "msf_v2 into raw is unfinished" in cli("check --data wrds --set wrds.folder=raw").stderr
    resumed = cli(line).stderr
    assert "statsumu_epsus: up to date" in resumed and "msf_v2 2012" in resumed and "msf_v2 2011" not in resumed
    assert len(pd.read_parquet(list(Path("raw/msf_v2").glob("*.parquet")))) == len(
        pd.read_parquet("ciz/msf_v2.parquet")
    )
    admin.execute("INSERT INTO crsp.msf_v2 (permno, mthcaldt) VALUES (10000, '2014-01-31')")
    renewed = cli(line).stderr
    assert "msf_v2 2011" in renewed and "msf_v2 2014: 1 rows" in renewed and "funda: up to date" in renewed


def test_a_wrong_password_and_a_missing_subscription_are_clear_errors(server, cli, monkeypatch):
    admin, line = server
    user = line.split()[-3]
    admin.execute(f"REVOKE SELECT ON ibes.actpsumu_epsus, comp.funda FROM {user}")
    result = cli(line)
    assert result.exit_code == 2 and "actpsumu_epsus: left out" in result.stderr
    assert "Cannot read comp.funda: permission denied" in result.stderr
    monkeypatch.setenv("PGPASSWORD", "mistyped-secret")
    result = cli(line)
    assert result.exit_code == 2 and "authentication failed" in result.stderr and "mistyped" not in result.output
    assert "denied or left unanswered" in result.stderr


def test_the_password_is_asked_for_only_if_none_is_on_file(server, monkeypatch):
    from fbrun_sources.wrds.pull import connected

    name, asked = server[1].split()[-3], []
    place = {"host": "127.0.0.1", "port": PORT, "user": name, "dbname": name}
    monkeypatch.delenv("PGPASSWORD")
    monkeypatch.setenv("PGPASSFILE", "pgpass")
    for _ in range(2):
        with connected(lambda: asked.append(1) or PASSWORD, **place) as connection:
            assert connection.info.user == name
        Path("pgpass").write_text(f"*:*:*:{name}:{PASSWORD}\n")
        Path("pgpass").chmod(0o600)
    assert asked == [1]
