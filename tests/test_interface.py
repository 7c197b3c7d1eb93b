"""The public names explain themselves to `help()`, to an editor and to a type checker."""

import doctest
import inspect
import pydoc
from pathlib import Path

import pytest
from mypy import api as mypy

import fbrun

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
    output, _, _ = mypy.run([str(script), "--follow-imports=silent", f"--cache-dir={tmp_path}", "--config-file="])
    assert 'script.py:3: error: Unexpected keyword argument "knwon_at"' in output and "Found 1 error" in output


def test_few_modules_lie_loose_in_the_core():
    assert len(list(Path(fbrun.__file__).parent.glob("*.py"))) <= 6
