"""Any scikit-learn-style estimator as a forecaster, with its parameters as options."""

import ast
import inspect
import keyword
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.contracts.forecaster import Forecaster, Requires
from fbrun.contracts.standardized import Standardized
from fbrun.contracts.window import Window

if TYPE_CHECKING:
    from fbrun.data.panels.panel import Panel


@dataclass(frozen=True)
class Estimator(Forecaster):
    """A scikit-learn-style estimator."""

    template: ClassVar[Any]  # the user's estimator, which is cloned for each fit
    parameters: ClassVar[tuple[str, ...]]  # those of its parameters that are options

    learns_changes = True

    def check(self, panel: "Panel") -> None:
        try:
            # scikit-learn would otherwise find a bad value only when it fits.
            model = self._model(seed=0)
            if hasattr(model, "_parameter_constraints"):
                model._validate_params()
        except (ValueError, TypeError) as error:
            raise InputError(f"{type(self).__name__}: {error}") from error

    def forecast(self, window: Window) -> Floats:
        model = self._model(window.seed)
        # An estimator with a `standardize` parameter of its own does the standardizing itself.
        if "standardize" not in self.parameters and getattr(self, "standardize", False):
            data = Standardized(window)
            model.fit(data.X, data.y)
            return data.in_units(np.ravel(model.predict(data.new)))
        model.fit(window.X_train, window.y_train)
        return np.asarray(model.predict(window.X_predict))

    def _model(self, seed: int) -> Any:
        from sklearn.base import clone

        model = clone(self.template, safe=False)
        original = _parameters(self.template)
        values = {name: getattr(self, name) for name in self.parameters}
        changes = {name: value for name, value in values.items() if repr(value) != repr(original[name])}
        # Left unset, these would make forecasts unrepeatable, and each window would take every core.
        if_unset = {"random_state": seed, "n_jobs": 1}
        for name, value in (original | changes).items():
            last_part = name.rpartition("__")[2]  # a pipeline names them step__parameter
            if value is None and last_part in if_unset:
                changes[name] = if_unset[last_part]
        if changes:
            model.set_params(**{name: clone(value, safe=False) for name, value in changes.items()})
        return model


def is_estimator(candidate: object) -> bool:
    return all(callable(getattr(candidate, method, None)) for method in ("fit", "predict"))


def is_import_path(name: str) -> bool:
    parts = name.replace(":", ".").split(".")
    return len(parts) > 1 and all(part.isidentifier() for part in parts)


def imported(path: str, options: Mapping[str, Any]) -> type[Estimator]:
    """The forecaster class for an estimator that is named by its import path."""
    try:
        kind = pkgutil.resolve_name(path)
    except Exception as error:
        raise InputError(f"'{path}' cannot be imported: {error}. Check the path, and install its package.") from error
    # Checked before anything is called, so that a registry cannot name just any function.
    if not (isinstance(kind, type) and is_estimator(kind)):
        raise InputError(f"'{path}' is not an estimator. Name a class with fit and predict methods.")
    signature = inspect.signature(kind).parameters
    required = [name for name in options if name in signature and signature[name].default is inspect.Parameter.empty]
    try:
        return wrapped(kind(**{name: _one(options[name]) for name in required}))
    except (TypeError, ValueError) as error:
        raise InputError(f"'{path}' cannot be built: {error}. Give the missing options, or pass an object.") from error


def wrapped(estimator: object) -> type[Estimator]:
    """A forecaster class with a field for each parameter, so that --set, tuning and sweeps work as usual."""
    if isinstance(estimator, type):
        raise InputError(f"Pass an estimator, not its class: write {estimator.__name__}().")
    if callable(getattr(estimator, "predict_proba", None)):
        raise InputError(f"{type(estimator).__name__} is a classifier. Choose a regressor.")
    parameters = {name: value for name, value in _parameters(estimator).items() if _can_be_option(name)}
    options = [_option(name, value) for name, value in parameters.items()]
    if "standardize" not in parameters:
        options.append(("standardize", bool, False))

    kind = type(estimator)
    package = kind.__module__.partition(".")[0]
    namespace = {
        "template": estimator,
        "parameters": tuple(parameters),
        "__module__": __name__,
        "requires": Requires() if package == "__main__" else Requires(modules=(package,)),
    }
    wrapper = make_dataclass(kind.__name__, options, bases=(Estimator,), namespace=namespace, frozen=True)
    wrapper.__qualname__ = f"Estimator[{kind.__module__}.{kind.__qualname__}]"
    return wrapper


def _can_be_option(name: str) -> bool:
    """A field must have a legal name, and must not hide any attribute of a Forecaster but `device`."""
    if not name.isidentifier() or keyword.iskeyword(name):
        return False
    return name == "device" or not hasattr(Estimator, name)


def _option(name: str, default: object) -> tuple[str, Any, Any]:
    """A field for make_dataclass. The default comes from a factory, since it may be mutable."""
    hint = _Several if isinstance(default, list | tuple) else _One
    return name, hint, field(default_factory=lambda: default)


def _parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


def _one(value: Any) -> Any:
    """One value, with text read as a Python literal. A list is refused, so that it is taken as candidates to tune."""
    if isinstance(value, list) or (isinstance(value, str) and set(value) & set(",;")):
        raise ValueError("it takes one value")
    if isinstance(value, str):
        literal = value.capitalize() if value.lower() in ("true", "false", "none") else value
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(literal)
    return value


def _several(value: Any) -> Any:
    """The value of a parameter whose default is a list or a tuple."""
    if isinstance(value, str) and value.lower() != "none":
        value = value.split(",")
    if isinstance(value, list | tuple):
        return type(value)(map(_one, value))
    return _one(value)


_One = Annotated[Any, BeforeValidator(_one)]
_Several = Annotated[Any, BeforeValidator(_several)]
