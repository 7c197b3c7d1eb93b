"""What a release stored still works. Each folder in released/ was written by the release of that format."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from support import ROOT


@pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "released").iterdir()), ids=lambda path: path.name)
def test_a_rerun_replaces_the_folder_and_gives_the_same_numbers(stored, cli):
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    result = cli("--out results")
    assert result.exit_code == 0, result.output

    old, new = (json.loads((folder / "manifest.json").read_text()) for folder in (stored / "results", Path("results")))
    present = {path.relative_to("results").as_posix() for path in Path("results").rglob("*") if path.is_file()}
    assert present == {"manifest.json", *new["outputs"]} and new["created"] != old["created"]

    before, after = (pd.read_parquet(folder / "results/forecasts.parquet") for folder in (stored, Path()))
    pd.testing.assert_frame_equal(after, before, rtol=1e-9)
    before, after = (pd.read_csv(folder / "results/results.csv") for folder in (stored, Path()))
    # The verdict has since moved to a spec of its own. Every row that was stored keeps its numbers.
    same = before.columns.drop(["headline", "verdict", "note", "p_holm", "p_by"])
    after = after[after.spec != "weighted"].reset_index(drop=True)
    by_key = ["forecaster", "test", "split", "group", "period", "horizon", "spec", "term"]
    before, after = (table[same].sort_values(by_key, ignore_index=True) for table in (before, after))
    pd.testing.assert_frame_equal(after, before, rtol=1e-7)
