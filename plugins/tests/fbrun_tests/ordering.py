"""What the tests of a sweep share."""

UNORDERED = (
    "No verdict: these values have no order of regularization. Sweep numbers only, of an option that the model "
    "declares in its `regularization`."
)
