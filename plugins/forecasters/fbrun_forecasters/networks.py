"""Many small networks trained at once, as stacked weights, with the same code on CPU and CUDA.

The stack always has the same shape, and each network keeps its own data, seed and early stopping, so none depends
on its neighbours. When one stops, the next takes its slot.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fbrun import Floats, Forecast, Standardized, Window

if TYPE_CHECKING:
    from fbrun_forecasters.mlp import MLP

_SLOTS = {"cpu": 6, "cuda": 64}
_STEPS = 8  # between visits to each network; an epoch is rounded up to a multiple of it
_SMOOTHING, _EPSILON = 0.99, 1e-8  # RMSprop's, as in torch.optim
_CHUNK = 256
_ALIGNMENT = 64
Layers = list[tuple[Tensor, Tensor]]


def train(options: "MLP", windows: Sequence[Window]) -> list[Forecast]:
    sizes = (len(windows[0].predictors), *options.widths, 1)
    stack = Stack(sizes, _SLOTS[options.device], options)
    finished: list[list[tuple[int, Floats, int]]] = [[] for _ in windows]
    waiting, running = _learners(options, windows), dict[int, _Learner]()
    with _one_thread():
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


class Stack:
    """One row of `weights` for each network, and the next few batches of each."""

    def __init__(self, sizes: Sequence[int], slots: int, options: "MLP") -> None:
        self.sizes, self.options = sizes, options
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, device=options.device)

        # Padded, so that vector instructions treat every row alike.
        self.weights, self.gradients, self.squares = (zeros(slots, count + -count % _ALIGNMENT) for _ in range(3))
        self.batches = zeros(_STEPS, slots, options.batch_size, sizes[0] + 1)  # the last column is the outcome
        self.masks = [zeros(_STEPS, slots, options.batch_size, width) for width in sizes[1:-1] if options.dropout]

    def layers(self, flat: Tensor) -> Layers:
        """Views of each layer's matrix and bias."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            stop = start + (inputs + 1) * outputs
            block, start = flat[..., start:stop].view(*flat.shape[:-1], inputs + 1, outputs), stop
            layers.append((block[..., :-1, :], block[..., -1:, :]))
        return layers

    def reset(self, slot: int, random: np.random.Generator) -> None:
        self.weights[slot] = self.squares[slot] = 0
        for (matrix, bias), inputs in zip(self.layers(self.weights[slot]), self.sizes, strict=False):
            for part in (matrix, bias):  # as torch.nn.Linear starts
                part.copy_(torch.from_numpy(random.uniform(-1, 1, part.shape) / np.sqrt(inputs)))

    def advance(self) -> None:
        """One RMSprop step for each waiting batch. Gradients are written out, since autograd would double the time."""
        layers, gradients, options = self.layers(self.weights), self.layers(self.gradients), self.options
        for step, batch in enumerate(self.batches):
            activations = _forward(layers, batch[..., :-1], [mask[step] for mask in self.masks])
            delta = (activations.pop() - batch[..., -1:]).mul_(2 / options.batch_size)
            for index in reversed(range(len(layers))):
                gradients[index][0].copy_(activations[index].mT @ delta)
                gradients[index][1].copy_(delta.sum(dim=1, keepdim=True))
                if index:
                    delta = (delta @ layers[index][0].mT).mul_(activations[index].sign())
                    if options.dropout:
                        delta /= 1 - options.dropout
            gradient = self.gradients.add_(self.weights, alpha=options.weight_decay)
            self.squares.mul_(_SMOOTHING).addcmul_(gradient, gradient, value=1 - _SMOOTHING)
            self.weights.addcdiv_(gradient, self.squares.sqrt().add_(_EPSILON), value=-options.learning_rate)

    def predict(self, weights: Tensor, X: Tensor) -> Tensor:
        return _forward(self.layers(weights[None]), X[None], [])[-1][0, :, 0]


def _forward(layers: Layers, X: Tensor, masks: Sequence[Tensor]) -> list[Tensor]:
    """The input, each hidden layer, and the output."""
    activations = [X]
    for index, (matrix, bias) in enumerate(layers):
        values = torch.baddbmm(bias, activations[-1], matrix)
        if index < len(layers) - 1:
            values.relu_()
        activations.append(values.mul_(masks[index]) if index < len(masks) else values)
    return activations


class _Data:
    """One window on the device, shared by its ensemble."""

    def __init__(self, window: Window, options: "MLP") -> None:
        def tensor(*columns: Floats) -> Tensor:
            return torch.from_numpy(np.column_stack(columns).astype(np.float32)).to(options.device)

        trial, outcomes = window.holdout(options.validation) if options.patience else (window, None)
        self.scaled = scaled = Standardized(trial)
        self.training = tensor(scaled.X, scaled.y)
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
            rows, size = len(training), _STEPS * options.batch_size
            needed = rows + -rows % size
            order = np.concatenate([self.random.permutation(rows) for _ in range(-(-needed // rows))])[:needed]
            self.pending = list(torch.from_numpy(order).to(options.device).split(size))  # type: ignore[no-untyped-call]
        stack.batches[:, slot] = training.index_select(0, self.pending.pop()).view(_STEPS, options.batch_size, -1)
        for mask in stack.masks:
            draws = torch.rand(mask[:, slot].shape, generator=self.dropping, device=options.device)
            mask[:, slot] = (draws >= options.dropout) / (1 - options.dropout)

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
