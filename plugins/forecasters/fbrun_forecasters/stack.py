"""The weights of many small networks, and one training step for all of them at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from fbrun_forecasters.mlp import MLP

STEPS = 8  # between visits to each network; an epoch is rounded up to a multiple of it
_SMOOTHING, _EPSILON = 0.99, 1e-8  # RMSprop's, as in torch.optim
_ALIGNMENT = 64
_Operation = Callable[[], object]


class Stack:
    """One row of `weights` for each network, and the next few batches of each.

    Every layer's input ends in a column of ones, so its bias is the last row of its matrix.
    """

    def __init__(self, sizes: Sequence[int], slots: int, options: "MLP") -> None:
        self.sizes, self.options = sizes, options
        count, rows = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes)), options.batch_size
        zeros = partial(torch.zeros, device=options.device)
        # Padded, so that vector instructions treat every row alike.
        self.weights, self.gradients, self.squares, self._roots = zeros(4, slots, count + -count % _ALIGNMENT)
        self.batches = zeros(slots, STEPS, rows, sizes[0] + 2)  # the predictors, a one, and the outcome
        self.masks = [zeros(slots, STEPS, rows, width) for width in sizes[1:-1] if options.dropout]
        self._hidden = [zeros(slots, rows, width + 1).add_(1) for width in sizes[1:-1]]
        self._deltas, self._errors = [torch.zeros_like(each) for each in self._hidden], zeros(slots, rows, 1)
        # The operations are tiny, so working out their arguments anew each time would cost as much as they do.
        self._program = [operation for step in range(STEPS) for operation in self._step(step)]
        if options.device == "cuda":
            self.advance()  # cuBLAS cannot start during a recording
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                self.advance()
            self._program = [graph.replay]

    def layers(self, flat: Tensor) -> list[Tensor]:
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(self.sizes)]
        bounds = pairwise(accumulate((rows * columns for rows, columns in shapes), initial=0))
        return [torch.unflatten(flat[..., slice(*each)], -1, shape) for each, shape in zip(bounds, shapes, strict=True)]

    def reset(self, slot: int, random: np.random.Generator) -> None:
        self.weights[slot] = self.squares[slot] = 0
        for layer in self.layers(self.weights[slot]):  # as torch.nn.Linear starts
            layer.copy_(torch.from_numpy(random.uniform(-1, 1, layer.shape) / np.sqrt(len(layer) - 1)))

    def advance(self) -> None:
        """One RMSprop step for each waiting batch."""
        for operation in self._program:
            operation()

    def predict(self, weights: Tensor, X: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers(weights)):
            X = torch.addmm(layer[-1], X.relu_() if depth else X, layer[:-1])
        return X[:, 0]

    def _step(self, step: int) -> Iterator[_Operation]:
        """Gradients are written out, since autograd would double the time."""
        layers, gradients, options = self.layers(self.weights), self.layers(self.gradients), self.options
        inputs, delta = [self.batches[:, step, :, :-1], *self._hidden], self._errors
        for depth, hidden in enumerate(self._hidden):
            yield _product(inputs[depth], layers[depth], hidden[..., :-1])
            yield hidden.relu_
            if self.masks:
                yield partial(hidden[..., :-1].mul_, self.masks[depth][:, step])
        yield _product(inputs[-1], layers[-1], delta)
        yield partial(delta.sub_, self.batches[:, step, :, -1:])
        yield partial(delta.mul_, 2 / options.batch_size)

        for depth in reversed(range(len(self._hidden))):
            yield _product(inputs[depth + 1].mT, delta, gradients[depth + 1])
            below = self._deltas[depth]
            yield _product(delta, layers[depth + 1][:, :-1].mT, below[..., :-1])
            yield partial(torch.ops.aten.threshold_backward.grad_input, below, self._hidden[depth], 0, grad_input=below)
            if self.masks:
                yield partial(below.div_, 1 - options.dropout)
            delta = below[..., :-1]
        yield _product(inputs[0].mT, delta, gradients[0])

        yield partial(self.gradients.add_, self.weights, alpha=options.weight_decay)
        yield partial(self.squares.mul_, _SMOOTHING)
        yield partial(self.squares.addcmul_, self.gradients, self.gradients, value=1 - _SMOOTHING)
        yield partial(torch.sqrt, self.squares, out=self._roots)
        yield partial(self._roots.add_, _EPSILON)
        yield partial(self.weights.addcdiv_, self.gradients, self._roots, value=-options.learning_rate)


def _product(left: Tensor, right: Tensor, out: Tensor) -> _Operation:
    if left.shape[-1] == 1:
        return partial(torch.mul, left, right, out=out)
    if out.is_cuda:
        return partial(torch.bmm, left, right, out=out)
    # numpy's BLAS is over twice as fast as torch's on AMD processors.
    return partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy())
