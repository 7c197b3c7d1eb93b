"""Walk-forward forecasting without look-ahead, and tests of forecast efficiency.

To run things
    `run` a grid of forecasters, tests and splits, or a `study`. `init`, `check` and `audit` look at data first.
    `regress` runs any panel regression.

To write a plugin
    Subclass `Forecaster`, `EfficiencyTest` (or `RegressionTest`) or `SampleSplit`. `fbrun.testing.check` tries it out.

Modules for plugins
    `fbrun.testing`, `fbrun.formatting`, `fbrun.calendar` and `fbrun.flags`.
"""

import lazy_loader

from fbrun.base import started as _started  # noqa: F401  (it notes the time)

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each is imported on first use, so that `fbrun --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
