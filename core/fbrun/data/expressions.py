"""Formulas for derived columns and filters.

They see one row at a time, so none can reach into the future, and they cannot run code.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fbrun.arrays import Floats
from fbrun.data.table import Table
from fbrun.errors import InputError

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Not: lambda value: np.where(np.isnan(value), np.nan, value == 0),
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("abs", 1): np.abs,
    ("exp", 1): np.exp,
    ("log", 1): np.log,
    ("sqrt", 1): np.sqrt,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("fill", 2): lambda value, default: np.where(np.isnan(value), default, value),
}


class Formula:
    """Arithmetic over columns. True is 1, false is 0, and a comparison with a missing value is missing."""

    def __init__(self, text: str, table: Table) -> None:
        self.text, self._table = text, table
        self.columns: set[str] = set()  # those it has read
        self._quoted = {f"_quoted{i}": name for i, name in enumerate(re.findall("`([^`]*)`", text))}
        placeholders = iter(self._quoted)
        try:
            tree = ast.parse(re.sub("`[^`]*`", lambda _: next(placeholders), text).strip(), mode="eval")
            with np.errstate(all="ignore"):
                self.values: Floats = np.broadcast_to(self._value(tree.body), len(table)).astype(np.float64)
        except SyntaxError as error:
            raise InputError(
                f"The formula '{text}' cannot be read: {error.msg}. Put `backticks` around unusual column names."
            ) from None
        except (RecursionError, MemoryError, OverflowError):
            raise InputError(f"The formula '{text[:60]}...' is too long. Derive it in several steps.") from None

    def _column(self, name: str) -> str:
        self.columns.add(column := self._table.find(self._quoted.get(name, name)))
        return column

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(name):
                return self._table.numbers(self._column(name))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(left), self._value(right))
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(operand))
            case ast.Call(ast.Name(name), arguments, []) if (name, len(arguments)) in _FUNCTIONS:
                return _FUNCTIONS[name, len(arguments)](*map(self._value, arguments))
            case ast.BoolOp(op, operands):
                return _logic([self._value(operand) for operand in operands], isinstance(op, ast.Or))
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                links = zip(ops, [left, *rights], rights, strict=False)
                return _logic([self._compare(*link) for link in links], deciding=False)
        raise InputError(
            f"The formula '{self.text}' uses '{ast.unparse(node)}'. Formulas work within a row, with + - * / **, "
            f"comparisons, and, or, not, and the functions {', '.join(name for name, _ in _FUNCTIONS)}."
        )

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        match left, right:
            case ast.Name(name), ast.Constant(str() as label):
                first, second = self._table.text(self._column(name)), label
            case _:
                first, second = self._value(left), self._value(right)
        return np.where(pd.isna(first) | pd.isna(second), np.nan, _COMPARISONS[type(op)](first, second))


def _logic(operands: list[Any], deciding: bool) -> Any:
    """`or` is decided by any true operand and `and` by any false one, even beside a missing one."""
    decided = reduce(np.logical_or, [~np.isnan(value) & ((value != 0) == deciding) for value in operands])
    unknown = reduce(np.logical_or, map(np.isnan, operands))
    return np.where(decided, float(deciding), np.where(unknown, np.nan, float(not deciding)))
