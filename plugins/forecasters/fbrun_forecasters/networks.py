"""Many small networks trained at once, each in a slot of one stack.

The stack always has the same shape, and each network keeps its own data, seed and early stopping, so none depends
on its neighbours. When one stops, the next takes its slot.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fbrun import Floats, Forecast, Standardized, Window
from fbrun_forecasters.stack import STEPS, Stack

if TYPE_CHECKING:
    from fbrun_forecasters.mlp import MLP

_SLOTS = {"cpu": 3, "cuda": 64}
_CHUNK = 256


def train(options: "MLP", windows: Sequence[Window]) -> list[Forecast]:
    sizes = (len(windows[0].predictors), *options.widths, 1)
    finished: list[list[tuple[int, Floats, int]]] = [[] for _ in windows]
    waiting, running = _learners(options, windows), dict[int, _Learner]()
    with _one_thread(), np.errstate(all="ignore"):  # a network that diverges is reported when it ends
        stack = Stack(sizes, _SLOTS[options.device], options)
        while True:
            for slot in range(len(stack.weights)):
                if slot not in running and (learner := next(waiting, None)):
                    running[slot] = learner
                    stack.reset(slot, learner.random)
            if not running:
                break
            for slot, learner in running.items():
                learner.supply(stack, slot)
            stack.advance()
            for slot, learner in list(running.items()):
                if learner.review(stack, slot):
                    finished[learner.number].append((learner.member, learner.forecast(stack), learner.best_epoch))
                    del running[slot]
    ensembles = [list(zip(*sorted(members, key=lambda member: member[0]), strict=True)) for members in finished]
    return [Forecast(sum(values) / len(values), {"epochs": list(epochs)}) for _, values, epochs in ensembles]


class _Data:
    """One window on the device, shared by its ensemble."""

    def __init__(self, window: Window, options: "MLP") -> None:
        def tensor(*columns: Floats) -> Tensor:
            return torch.from_numpy(np.column_stack(columns).astype(np.float32)).to(options.device)

        trial, outcomes = window.holdout(options.validation) if options.patience else (window, None)
        self.scaled = scaled = Standardized(trial)
        self.training = tensor(scaled.X, np.ones(len(scaled.y)), scaled.y)
        self.held_out = (
            None if outcomes is None else tensor(scaled.new, (outcomes - scaled.level) / (scaled.spread or 1))
        )
        # In chunks of one shape, so that a row's rounding does not depend on how many rows follow it.
        self.rows = window.n_predict
        self.new = tensor(np.pad(scaled.transform(trial.bounded(window.X_predict)), ((0, -self.rows % _CHUNK), (0, 0))))


class _Learner:
    def __init__(self, data: _Data, number: int, member: int, seed: int, options: "MLP") -> None:
        self.data, self.number, self.member, self.options = data, number, member, options
        self.random = np.random.default_rng([seed, member])
        self.dropping = torch.Generator(options.device).manual_seed(int(self.random.integers(2**62)))
        self.epoch = self.best_epoch = 0
        self.best_loss, self.best = np.inf, torch.empty(0)
        self.pending: list[Tensor] = []

    def supply(self, stack: Stack, slot: int) -> None:
        options, training = self.options, self.data.training
        if not self.pending:
            rows, size = len(training), STEPS * options.batch_size
            needed = rows + -rows % size
            order = np.concatenate([self.random.permutation(rows) for _ in range(-(-needed // rows))])[:needed]
            self.pending = list(torch.from_numpy(order).to(options.device).split(size))  # type: ignore[no-untyped-call]
        torch.index_select(training, 0, self.pending.pop(), out=stack.batches[slot].flatten(end_dim=1))
        for mask in stack.masks:
            draws = torch.rand(mask[slot].shape, generator=self.dropping, device=options.device)
            mask[slot] = (draws >= options.dropout) / (1 - options.dropout)

    def review(self, stack: Stack, slot: int) -> bool:
        """At the end of an epoch, keep the weights if they are the best yet. True when training is over."""
        if self.pending:
            return False
        self.epoch += 1
        weights, held_out = stack.weights[slot].clone(), self.data.held_out
        loss = -float(self.epoch)  # with no rows held out, the latest is the best
        if held_out is not None:
            loss = float((stack.predict(weights, held_out[:, :-1]) - held_out[:, -1]).square().mean())
        if loss < self.best_loss:
            self.best_loss, self.best, self.best_epoch = loss, weights, self.epoch
        return self.epoch >= min(self.options.epochs, self.best_epoch + (self.options.patience or np.inf))

    def forecast(self, stack: Stack) -> Floats:
        if not self.best_epoch or not self.best.isfinite().all():
            raise ArithmeticError("the network diverged; lower its learning_rate")
        chunks = [stack.predict(self.best, chunk) for chunk in self.data.new.split(_CHUNK)]  # type: ignore[no-untyped-call]
        return self.data.scaled.in_units(torch.cat(chunks)[: self.data.rows].cpu().numpy())


def _learners(options: "MLP", windows: Sequence[Window]) -> Iterator[_Learner]:
    """The largest first, so that the stack stays full; and lazily, so that only running windows take memory."""
    for number in sorted(range(len(windows)), key=lambda number: -windows[number].n_train):
        data = _Data(windows[number], options)
        for member in range(options.ensemble):
            yield _Learner(data, number, member, windows[number].seed, options)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
