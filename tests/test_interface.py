"""The public names explain themselves to `help()`, to an editor and to a type checker."""

import doctest
import inspect
import pydoc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fbrun
import fbrun.testing

ENTRY_POINTS = [fbrun.run, fbrun.study, fbrun.check, fbrun.audit, fbrun.init]


def test_every_public_class_and_function_has_a_docstring_of_its_own():
    public = {name: getattr(fbrun, name) for name in fbrun.__all__}
    described = {name: value for name, value in public.items() if inspect.isclass(value) or inspect.isfunction(value)}
    generated = [name for name, value in described.items() if (value.__doc__ or f"{name}(").startswith(f"{name}(")]
    assert len(described) > 40 and generated == []


@pytest.mark.parametrize("function", ENTRY_POINTS)
def test_help_shows_every_setting_of_the_data(function):
    text, parameters = pydoc.render_doc(function), inspect.signature(function).parameters
    assert [name for name in fbrun.Dataset.model_fields if name not in parameters or f"{name} : " not in text] == []


def test_the_example_of_run_gives_what_it_shows():
    (example,) = doctest.DocTestFinder().find(fbrun.run, globs={})
    assert doctest.DocTestRunner().run(example) == (0, 3)


def test_a_type_checker_catches_a_misspelt_setting(tmp_path):
    script = tmp_path / "script.py"
    script.write_text('import fbrun\nfbrun.run(known_at="filed")\nfbrun.run(knwon_at="filed")\n')
    command = [sys.executable, "-m", "mypy", script, "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    output = subprocess.run([*command, "--config-file="], capture_output=True, text=True).stdout
    assert 'script.py:3: error: Unexpected keyword argument "knwon_at"' in output and "Found 1 error" in output


def test_few_modules_lie_loose_in_the_core():
    assert len(list(Path(fbrun.__file__).parent.glob("*.py"))) <= 6


def test_a_verdict_without_a_statistic_takes_its_side_from_the_null():
    assert fbrun.Estimate(estimate=0.3, p_value=0.001).judged("below", "above", null=0.5).verdict == "below"


class ByForecast(fbrun.SampleSplit):
    def split(self, sample):
        is_high = sample.rows.forecast > sample.breakpoints("forecast", np.nanmedian)
        return fbrun.Groups(is_high.map({False: "low", True: "high"}))


def test_breakpoints_of_a_tests_own_variable_do_not_look_ahead():
    fbrun.testing.check(ByForecast())


class Undecorated(fbrun.SampleSplit):
    above: float = 0.0

    def split(self, sample):
        return sample.rows.forecast > self.above


def test_a_new_authors_slips_are_named():
    with pytest.raises(AssertionError, match=r"gave a Series\. Wrap its labels in fbrun\.Groups"):
        fbrun.testing.check(Undecorated())
    with pytest.raises(fbrun.InputError, match=r"Put @dataclass\(frozen=True\) above Undecorated"):
        fbrun.run(splits=Undecorated(), options={"Undecorated.above": 1})
