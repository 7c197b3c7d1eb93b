"""Formulas for derived columns and filters.

They see one row, and what was public before it. So none can reach into the future, and they cannot run code.
"""

import ast
import operator
import re
from collections.abc import Callable, Set
from functools import reduce
from typing import Any, Protocol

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
_IN_BACKTICKS = re.compile("`([^`]*)`")
_UNQUOTED_DATE = re.compile(r"(?<![\w.])(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?/\d\d?/\d{4})(?![\w.])")
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("abs", 1): np.abs,
    ("exp", 1): np.exp,
    ("log", 1): np.log,
    ("sqrt", 1): np.sqrt,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("fill", 2): lambda value, default: np.where(np.isnan(value), default, value),
    ("date", 3): lambda year, month, day: 10_000 * year + 100 * month + day,  # as 20150430, which reads as a date
}


_LOOKING_BACK = ("lag", "diff", "growth", "mean")
_MOST_PERIODS = 1000


class Calendared(Protocol):
    """Rows that know their entity, period and origin."""

    per_share: set[str]  # the columns that a stock split changes

    def values(self, values: Floats, periods: int, reads: Set[str], is_per_share: bool) -> Floats: ...

    def still_later(self, reads: Set[str]) -> Set[str]: ...


class NeedsCalendar(InputError):
    """A formula looks back, and the periods have not been read yet."""


class Formula:
    """Arithmetic over columns. True is 1, false is 0, and a comparison with a missing value is missing."""

    def __init__(self, text: str, table: Table, earlier: Calendared | None = None) -> None:
        self.text, self._table, self._earlier = text, table, earlier
        self.columns: set[str] = set()  # those it has read
        bare_date = _UNQUOTED_DATE.search(re.sub("`[^`]*`|'[^']*'|\"[^\"]*\"", "", text))
        if bare_date:
            raise InputError(f"In the formula '{text}', {bare_date[0]} would be arithmetic. Put a date in 'quotes'.")
        try:
            tree, self._quoted = _parsed(text)
            with np.errstate(all="ignore"):
                self.values: Floats = np.broadcast_to(self._value(tree.body), len(table)).astype(np.float64)
            self.is_per_share = self._is_per_share(tree.body)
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
            case ast.Call(ast.Name(name), arguments, []) if name in _LOOKING_BACK:
                return self._looking_back(name, arguments)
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
            f"The formula '{self.text}' uses '{ast.unparse(node)}'. Formulas have + - * / **, comparisons, in, and, "
            f"or, not, and the functions {', '.join([*(name for name, _ in _FUNCTIONS), *_LOOKING_BACK])}."
        )

    def _looking_back(self, function: str, arguments: list[ast.expr]) -> Floats:
        match arguments:
            case [operand, ast.Constant(int() as periods)] if 1 <= periods <= _MOST_PERIODS:
                pass
            case _:
                raise InputError(
                    f"The formula '{self.text}' must give {function} a whole number of periods from 1 to "
                    f"{_MOST_PERIODS:,}, as in {function}(x, 4). It cannot look ahead."
                )
        earlier = self._earlier
        if earlier is None:
            raise NeedsCalendar(
                f"The formula '{self.text}' uses {function}, but rows are discarded before their periods are read. "
                "Use it in --derive or --filter."
            )
        outer, self.columns = self.columns, set()
        now = np.broadcast_to(self._value(operand), len(self._table)).astype(np.float64)
        reads = self.columns
        self.columns = outer | set(earlier.still_later(reads) if function == "lag" else reads)

        def lag(count: int) -> Floats:
            return earlier.values(now, count, reads, self._is_per_share(operand))

        if function == "mean":
            return np.asarray(sum(map(lag, range(1, periods)), now) / periods)
        before = lag(periods)
        if function == "growth":
            return (now - before) / np.where(before == 0, np.nan, np.abs(before))
        return now - before if function == "diff" else before

    def _is_per_share(self, node: ast.expr) -> bool:
        """Whether a 2-for-1 split would halve it, as it halves the outcome."""
        match node:
            case ast.Name(name):
                column = self._table.find(self._quoted.get(name, name))
                return self._earlier is not None and column in self._earlier.per_share
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return self._is_per_share(left) and self._is_per_share(right)
            case (
                ast.UnaryOp(ast.USub(), operand)
                | ast.BinOp(operand, ast.Mult() | ast.Div(), ast.Constant())
                | ast.BinOp(ast.Constant(), ast.Mult(), operand)
                | ast.Call(ast.Name("abs" | "fill" | "min" | "max" | "lag" | "diff" | "mean"), [operand, *_])
            ):
                return self._is_per_share(operand)
        return False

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


def names_in(formula: str) -> list[str]:
    """All but the functions'. There are none in a text that is no formula."""
    try:
        tree, quoted = _parsed(formula)
    except (SyntaxError, RecursionError, MemoryError):
        return []
    nodes = list(ast.walk(tree))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
    return list(dict.fromkeys(quoted.get(name, name) for name in names))


def _parsed(text: str) -> tuple[ast.Expression, dict[str, str]]:
    """The tree, with a placeholder for each name in backticks, and the name that each placeholder stands for."""
    quoted = {f"_quoted{place}": name for place, name in enumerate(_IN_BACKTICKS.findall(text))}
    placeholders = iter(quoted)
    return ast.parse(_IN_BACKTICKS.sub(lambda _: next(placeholders), text).strip(), mode="eval"), quoted
