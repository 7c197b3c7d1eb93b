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

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.data.formulas import comparisons
from fbrun.data.table import Table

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
_MIRRORED: dict[Any, Any] = {
    operator.lt: operator.gt,
    operator.le: operator.ge,
    operator.gt: operator.lt,
    operator.ge: operator.le,
}
_UNQUOTED_DATE = re.compile(r"(?<![\w.])(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?/\d\d?/\d{4})(?![\w.])")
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
        bare_date = _UNQUOTED_DATE.search(re.sub("`[^`]*`|'[^']*'|\"[^\"]*\"", "", text))
        if bare_date:
            raise InputError(f"In the formula '{text}', {bare_date[0]} would be arithmetic. Put a date in 'quotes'.")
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
            case ast.BinOp(ast.Name(later), ast.Sub(), ast.Name(earlier)) if self._are_days(later, earlier):
                return comparisons.days_between(self._table, self._column(later), self._column(earlier))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(left), self._value(right))
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(operand))
            case ast.Call(ast.Name(name), arguments, []) if (name, len(arguments)) in _FUNCTIONS:
                return _FUNCTIONS[name, len(arguments)](*map(self._value, arguments))
            case ast.BoolOp(op, operands):
                return _logic([self._value(operand) for operand in operands], isinstance(op, ast.Or))
            case ast.Compare(left, [ast.In()], [ast.Tuple(choices) | ast.List(choices)]) if choices:
                return _logic([self._compare(left, operator.eq, choice) for choice in choices], deciding=True)
            case ast.Compare(left, [ast.NotIn()], [ast.Tuple(choices) | ast.List(choices)]) if choices:
                return _logic([self._compare(left, operator.ne, choice) for choice in choices], deciding=False)
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                links = zip([left, *rights], (_COMPARISONS[type(op)] for op in ops), rights, strict=False)
                return _logic([self._compare(*link) for link in links], deciding=False)
        raise InputError(
            f"The formula '{self.text}' uses '{ast.unparse(node)}'. Formulas work within a row, with + - * / **, "
            f"comparisons, in, and, or, not, and the functions {', '.join(name for name, _ in _FUNCTIONS)}."
        )

    def _are_days(self, *names: str) -> bool:
        return all(self._table.holds_days(self._column(name)) for name in names)

    def _compare(self, left: ast.expr, compare: comparisons.Comparison, right: ast.expr) -> Any:
        match left, right:
            case ast.Constant(), ast.Name():
                return self._compare(right, _MIRRORED.get(compare, compare), left)
            case ast.Name(name), ast.Constant(str() as quoted):
                return comparisons.with_quoted(self._table, self._column(name), compare, quoted)
            case ast.Name(name), ast.Constant(int() | float() as number):
                return comparisons.with_number(self._table, self._column(name), compare, float(number))
            case ast.Name(first), ast.Name(second):
                return comparisons.with_column(self._table, self._column(first), compare, self._column(second))
        return comparisons.compared(self._value(left), compare, self._value(right))


def _logic(operands: list[Any], deciding: bool) -> Any:
    """`or` is decided by any true operand and `and` by any false one, even beside a missing one."""
    decided = reduce(np.logical_or, [~np.isnan(value) & ((value != 0) == deciding) for value in operands])
    unknown = reduce(np.logical_or, map(np.isnan, operands))
    return np.where(decided, float(deciding), np.where(unknown, np.nan, float(not deciding)))
