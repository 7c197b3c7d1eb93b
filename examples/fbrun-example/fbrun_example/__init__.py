import fbrun
from fbrun_example.losses import Losses
from fbrun_example.momentum import ErrorMomentum
from fbrun_example.neighbours import Neighbours


@fbrun.hookimpl
def register_forecasters() -> dict[str, type[fbrun.Forecaster]]:
    return {"knn": Neighbours}


@fbrun.hookimpl
def register_tests() -> dict[str, type[fbrun.EfficiencyTest]]:
    return {"momentum": ErrorMomentum}


@fbrun.hookimpl
def register_splits() -> dict[str, type[fbrun.SampleSplit]]:
    return {"losses": Losses}
