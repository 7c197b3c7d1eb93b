import fbrun
from fbrun_chronos.forecaster import Chronos


@fbrun.hookimpl
def register_forecasters() -> dict[str, type[fbrun.Forecaster]]:
    return {"chronos": Chronos}
