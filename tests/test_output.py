"""The five files: complete, safe for any label, and replaced as a set."""

import hashlib
import json
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import fbrun
from fbrun.report.output import FILES
from support import HISTORY, history

LABEL = "=R&D_5% <b> [red]$x$"


def run(**settings):
    return fbrun.run(history(), **({"forecasters": "ridge", "tests": ["cg", "accuracy"]} | HISTORY | settings))


def snapshot():
    return {path.relative_to("out").as_posix(): path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_files_hold_the_results_at_full_precision():
    results = run(out="out")
    saved = pd.read_csv("out/results.csv")
    columns = ["estimate", "std_error", "p_value"]
    pd.testing.assert_frame_equal(saved[columns], results.estimates[columns], rtol=1e-12, atol=0)
    forecasts = pd.read_parquet("out/forecasts.parquet")
    assert list(forecasts) == ["forecaster", "variant", "entity", "origin", "target", "horizon", "forecast", "actual"]
    assert forecasts.forecast.equals(results.forecasts.forecast) and forecasts.target.dt.is_month_end.all()
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert manifest["plugins"]["forecaster"]["ridge"]["options"] == {"alpha": 30, "penalty": None, "standardize": True}
    assert manifest["versions"]["pandas"] == pd.__version__
    assert manifest["outputs"] == {
        name: hashlib.sha256(content).hexdigest() for name, content in snapshot().items() if name != "manifest.json"
    }
    assert snapshot()["figures/error-on-revision.pdf"].startswith(b"%PDF")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_labels_stay_text():
    results = run(forecasters={LABEL: "ridge"}, out="out")
    page = Page(Path("out/report.html").read_text())
    assert LABEL in page.text and LABEL in Page(results._repr_html_()).text and LABEL in repr(results)
    assert "img" in page.tags and not page.tags & {"b", "script", "link"}
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert r"=R\&D\_5\% \textless{}b\textgreater{} {[}red{]}\$x\$" in Path("out/tables.tex").read_text()
    assert set(pd.read_csv("out/results.csv").forecaster) == {f"'{LABEL}"}


needs_latex = pytest.mark.skipif(not all(map(shutil.which, ("pdflatex", "pdftotext"))), reason="needs LaTeX")


def typeset(name):
    subprocess.run(["pdflatex", "-halt-on-error", f"{name}.tex"], check=True, capture_output=True)
    return subprocess.check_output(["pdftotext", f"{Path(name).name}.pdf", "-"], text=True)


@needs_latex
def test_labels_survive_latex():
    run(forecasters={LABEL: "ridge", "\u03bb\u22655 \x1b": "ols"}, out="out")
    text = typeset("out/tables")
    assert LABEL.replace("_", " ") in text.replace("_", " ")  # the default font draws the underscore as a rule


def test_a_new_run_replaces_its_files_and_no_others():
    run(out="out")
    Path("out/mine.txt").write_text("keep")
    before = snapshot()
    with pytest.raises(fbrun.InputError):
        run(out="out", start=2050)
    assert snapshot() == before
    run(out="out", forecasters="ols")
    assert (
        {name for name, content in snapshot().items() if content != before[name]}
        == before.keys() - {"mine.txt"}
        > set(FILES)
    )


@pytest.mark.parametrize("failing_move", range(10))
@pytest.mark.parametrize("error, raised", [(KeyboardInterrupt, KeyboardInterrupt), (PermissionError, fbrun.InputError)])
@pytest.mark.usefixtures("no_figures")
def test_an_interrupted_replacement_restores_the_earlier_set(monkeypatch, failing_move, error, raised):
    run(tests="mz", forecasters="ols", out="out")
    Path("out/tables.tex").write_text("edited")
    before, move, moves = snapshot(), Path.replace, iter(range(100))

    def unreliable(source, target):
        if next(moves) == failing_move:
            raise error
        return move(source, target)

    results = run(tests="mz", forecasters="random_walk")
    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(raised):
        results.save("out")
    assert snapshot() == before


def test_the_input_is_never_overwritten():
    history().to_csv("results.csv", index=False)
    with pytest.raises(fbrun.InputError, match="would replace the input"):
        fbrun.run("results.csv", out=".", **HISTORY)


def test_no_cell_of_any_csv_is_a_formula():
    table = pd.DataFrame({"=head": ["=1+1", -2.5, None], "kind": pd.Categorical(["@a", "-b", "+0.5"]), "n": [-1, 2, 3]})
    replace(run(), files={"mine.csv": table}).save("out")
    assert Path("out/mine.csv").read_text() == "'=head,kind,n\n'=1+1,'@a,-1\n-2.5,'-b,2\n,+0.5,3\n"
    assert table.kind.tolist() == ["@a", "-b", "+0.5"]


def test_a_message_passes_no_control_character_to_the_terminal(cli):
    Path("firms.csv").write_text("firm,fyend,eps\n\x1b]0;title\x07\n")
    result = cli("--data firms.csv --entity firm --time fyend --outcome eps")
    assert "has 1 fields where the header has 3: ' ]0;title '" in result.stderr


@needs_latex
def test_one_table_goes_into_a_paper_under_the_papers_own_number():
    fbrun.study("theory", tables="A2", out="out")
    body = r"\begin{table}\caption{Mine}\end{table}\input{out/tables/table-a2} See Table \ref{tab:table-a2}."
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(start + body + r"\end{document}")
    typeset("paper")
    assert "See Table 2." in typeset("paper")
    assert "Table A2:" in typeset("out/tables/table-a2")
