"""What both packages are asked for."""

VARIABLES = ["cpisa", "gdpkp", "aweagg"]  # each as growth over four quarters; rolling windows are for the first
BANK = "mpr"
MODELS = ["baseline ar(p) model", "compass unconditional"]
HORIZONS = [0, 1, 4, 8]
ROLLING_HORIZONS = [0, 4]
WINDOW = 30
K = 12  # outcomes are from the vintage K + 1 quarters after the target, or from the latest if that is not out
