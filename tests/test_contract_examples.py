"""The examples that `help()` shows for the contracts run, and pass the conformance suite."""

import doctest

import pytest

import fbrun
import fbrun.testing


@pytest.mark.parametrize(
    "name", ["Forecaster", "Window", "Standardized", "EfficiencyTest", "RegressionTest", "SampleSplit"]
)
def test_a_contracts_example_conforms(name):
    namespace = {"__name__": __name__}
    for example in doctest.DocTestParser().get_examples(getattr(fbrun, name).__doc__):
        exec(example.source, namespace)

    (plugin,) = [value for value in namespace.values() if isinstance(value, type) and issubclass(value, fbrun.Plugin)]
    fbrun.testing.check(plugin())
