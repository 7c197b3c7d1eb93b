import pytest

import fbrun.testing
from fbrun_example import ErrorMomentum, Losses, Neighbours


@pytest.mark.parametrize("plugin", [Neighbours, ErrorMomentum, Losses])
def test_conformance(plugin):
    fbrun.testing.check(plugin)
