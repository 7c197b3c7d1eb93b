"""Many small networks trained at once, each in a slot of one stack.

The stack always has the same shape, and each network keeps its own data, seed and early stopping, so none depends
on its neighbours. When one stops, the next takes its slot.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fbrun import Floats, Forecast, Standardized, Window
from fbrun_forecasters.mlp_options import MLPOptions
from fbrun_forecasters.stack import STEPS, Stack, rounded_up

_SLOTS = {"cpu": 3, "cuda": 64}
_CHUNK = 256


class _Trained(NamedTuple):
    forecasts: Floats
    best_epoch: int


def train(options: MLPOptions, windows: Sequence[Window]) -> list[Forecast]:
    """Each window's forecasts: the mean of its ensemble's."""
    sizes = (len(windows[0].predictors), *options.widths, 1)
    slots = _SLOTS[options.device]
    waiting = _learners(options, windows)
    running: dict[int, _Learner] = {}  # by slot
    ensembles: list[dict[int, _Trained]] = [{} for _ in windows]
    with _one_thread(), np.errstate(all="ignore"):  # a network that diverges is reported when it ends
        stack = Stack(sizes, slots, options)
        while True:
            free_slots = [slot for slot in range(slots) if slot not in running]
            for slot, learner in zip(free_slots, waiting, strict=False):
                running[slot] = learner
                stack.reset(slot, learner.random)
            if not running:
                break
            for slot, learner in running.items():
                learner.supply(stack, slot)
            stack.advance()
            for slot, learner in list(running.items()):
                if learner.review(stack, slot):
                    trained = _Trained(learner.forecast(stack), learner.best_epoch)
                    ensembles[learner.window_number][learner.member] = trained
                    del running[slot]
    return [_averaged(ensemble) for ensemble in ensembles]


def _averaged(ensemble: dict[int, _Trained]) -> Forecast:
    members = [ensemble[member] for member in sorted(ensemble)]  # the order in which they ended must not matter
    mean = sum(member.forecasts for member in members) / len(members)
    return Forecast(mean, {"epochs": [member.best_epoch for member in members]})


class _Data:
    """One window on the device, shared by its ensemble."""

    def __init__(self, window: Window, options: MLPOptions) -> None:
        def tensor(*columns: Floats) -> Tensor:
            return torch.from_numpy(np.column_stack(columns).astype(np.float32)).to(options.device)

        fitted = window
        held_out_outcomes = None
        if options.patience:
            fitted, held_out_outcomes = window.holdout(options.validation)
        scaled = Standardized(fitted)
        self.scaled = scaled
        self.training = tensor(scaled.X, np.ones(len(scaled.y)), scaled.y)
        self.held_out: Tensor | None = None
        if held_out_outcomes is not None:
            self.held_out = tensor(scaled.new, (held_out_outcomes - scaled.level) / (scaled.spread or 1))

        # Padded to whole chunks, so that a row's rounding does not depend on how many rows follow it.
        self.n_predict = window.n_predict
        padding = rounded_up(self.n_predict, _CHUNK) - self.n_predict
        new = scaled.transform(fitted.bounded(window.X_predict))
        self.new = tensor(np.pad(new, ((0, padding), (0, 0))))


class _Learner:
    """One member of one window's ensemble, while it trains."""

    def __init__(self, data: _Data, options: MLPOptions, *, window_number: int, member: int, seed: int) -> None:
        self.data = data
        self.options = options
        self.window_number = window_number
        self.member = member
        self.random = np.random.default_rng([seed, member])
        self.dropout_random = torch.Generator(options.device).manual_seed(int(self.random.integers(2**62)))
        self.epoch = 0
        self.best_epoch = 0
        self.best_loss = np.inf
        self.best_weights = torch.empty(0)
        self.pending: list[Tensor] = []  # the rows still to come in this epoch, in sets of `STEPS` batches

    def supply(self, stack: Stack, slot: int) -> None:
        """Put the next batches, and their dropout masks, in this network's slot."""
        options = self.options
        training = self.data.training
        if not self.pending:
            rows = len(training)
            rows_at_once = STEPS * options.batch_size
            needed = rounded_up(rows, rows_at_once)
            shuffles = [self.random.permutation(rows) for _ in range(math.ceil(needed / rows))]
            order = torch.from_numpy(np.concatenate(shuffles)[:needed]).to(options.device)
            self.pending = list(torch.split(order, rows_at_once))
        torch.index_select(training, 0, self.pending.pop(), out=stack.batches[slot].flatten(end_dim=1))
        for mask in stack.masks:
            draws = torch.rand(mask[slot].shape, generator=self.dropout_random, device=options.device)
            mask[slot] = (draws >= options.dropout) / (1 - options.dropout)

    def review(self, stack: Stack, slot: int) -> bool:
        """At the end of an epoch, keep the weights if they are the best yet. True when training is over."""
        if self.pending:
            return False
        self.epoch += 1
        weights = stack.weights[slot].clone()
        held_out = self.data.held_out
        if held_out is None:
            loss = -float(self.epoch)  # so that the latest is the best
        else:
            loss = float((stack.predict(weights, held_out[:, :-1]) - held_out[:, -1]).square().mean())
        if loss < self.best_loss:
            self.best_loss = loss
            self.best_weights = weights
            self.best_epoch = self.epoch
        patience = self.options.patience
        if patience and self.epoch >= self.best_epoch + patience:
            return True
        return self.epoch >= self.options.epochs

    def forecast(self, stack: Stack) -> Floats:
        if not self.best_epoch or not self.best_weights.isfinite().all():
            raise ArithmeticError("the network diverged; lower its learning_rate")
        chunks = [stack.predict(self.best_weights, chunk) for chunk in torch.split(self.data.new, _CHUNK)]
        return self.data.scaled.in_units(torch.cat(chunks)[: self.data.n_predict].cpu().numpy())


def _learners(options: MLPOptions, windows: Sequence[Window]) -> Iterator[_Learner]:
    """The largest windows first, so that the stack stays full; and lazily, so that only running ones take memory."""
    for number in sorted(range(len(windows)), key=lambda number: -windows[number].n_train):
        data = _Data(windows[number], options)
        for member in range(options.ensemble):
            yield _Learner(data, options, window_number=number, member=member, seed=windows[number].seed)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
