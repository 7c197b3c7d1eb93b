"""The weights of many small networks, and one training step for all of them at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from fbrun_forecasters.mlp_options import MLPOptions

STEPS = 8  # batches for each call of `Stack.advance`; an epoch is rounded up to a multiple of it
# RMSprop's constants, as in torch.optim.
_SMOOTHING = 0.99
_EPSILON = 1e-8
_ALIGNMENT = 64
_Operation = Callable[[], object]


class Stack:
    """One row of `weights` for each network, and the next few batches of each.

    Every layer's input ends in a column of ones, so its bias is the last row of its matrix.
    """

    def __init__(self, sizes: Sequence[int], slots: int, options: MLPOptions) -> None:
        self.options = options
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        hidden_widths = sizes[1:-1]
        batch_size = options.batch_size
        zeros = partial(torch.zeros, device=options.device)

        # Padded, so that vector instructions treat every row alike.
        length = rounded_up(sum(rows * columns for rows, columns in self._shapes), _ALIGNMENT)
        self.weights, self.gradients, self.squares, self._roots = zeros(4, slots, length)
        self.batches = zeros(slots, STEPS, batch_size, sizes[0] + 2)  # the predictors, a one, and the outcome
        self.masks: list[Tensor] = []
        if options.dropout:
            self.masks = [zeros(slots, STEPS, batch_size, width) for width in hidden_widths]
        self._hidden = [zeros(slots, batch_size, width + 1).add_(1) for width in hidden_widths]
        self._deltas = [torch.zeros_like(hidden) for hidden in self._hidden]
        self._errors = zeros(slots, batch_size, 1)

        # The operations are tiny, so working out their arguments anew each time would cost as much as they do.
        self._program = [operation for step in range(STEPS) for operation in self._step(step)]
        if options.device == "cuda":
            self.advance()  # cuBLAS cannot start during a recording
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self.advance()
            self._program = [graph.replay]

    def layers(self, flat: Tensor) -> list[Tensor]:
        """Each layer's matrix, as a view of the last dimension of `flat`."""
        matrices = []
        start = 0
        for rows, columns in self._shapes:
            stop = start + rows * columns
            matrices.append(torch.unflatten(flat[..., start:stop], -1, (rows, columns)))
            start = stop
        return matrices

    def reset(self, slot: int, random: np.random.Generator) -> None:
        self.weights[slot] = 0
        self.squares[slot] = 0
        for layer in self.layers(self.weights[slot]):  # as torch.nn.Linear starts
            layer.copy_(torch.from_numpy(random.uniform(-1, 1, layer.shape) / np.sqrt(len(layer) - 1)))

    def advance(self) -> None:
        """One RMSprop step for each waiting batch."""
        for operation in self._program:
            operation()

    def predict(self, weights: Tensor, X: Tensor) -> Tensor:
        *hidden_layers, last_layer = self.layers(weights)
        for layer in hidden_layers:
            X = torch.addmm(layer[-1], X, layer[:-1]).relu_()
        return torch.addmm(last_layer[-1], X, last_layer[:-1])[:, 0]

    def _step(self, step: int) -> Iterator[_Operation]:
        """The operations that train on one batch. Gradients are written out, since autograd would double the time."""
        options = self.options
        layers = self.layers(self.weights)
        gradients = self.layers(self.gradients)
        inputs = [self.batches[:, step, :, :-1], *self._hidden]
        delta = self._errors

        # Forward, as far as the gradient of the mean squared error.
        for depth, hidden in enumerate(self._hidden):
            yield _product(inputs[depth], layers[depth], hidden[..., :-1])
            yield hidden.relu_
            if self.masks:
                yield partial(hidden[..., :-1].mul_, self.masks[depth][:, step])
        yield _product(inputs[-1], layers[-1], delta)
        yield partial(delta.sub_, self.batches[:, step, :, -1:])
        yield partial(delta.mul_, 2 / options.batch_size)

        # Backward.
        for depth in reversed(range(len(self._hidden))):
            yield _product(inputs[depth + 1].mT, delta, gradients[depth + 1])
            below = self._deltas[depth]
            yield _product(delta, layers[depth + 1][:, :-1].mT, below[..., :-1])
            yield partial(torch.ops.aten.threshold_backward.grad_input, below, self._hidden[depth], 0, grad_input=below)
            if self.masks:
                yield partial(below.div_, 1 - options.dropout)
            delta = below[..., :-1]
        yield _product(inputs[0].mT, delta, gradients[0])

        # RMSprop, with weight decay.
        yield partial(self.gradients.add_, self.weights, alpha=options.weight_decay)
        yield partial(self.squares.mul_, _SMOOTHING)
        yield partial(self.squares.addcmul_, self.gradients, self.gradients, value=1 - _SMOOTHING)
        yield partial(torch.sqrt, self.squares, out=self._roots)
        yield partial(self._roots.add_, _EPSILON)
        yield partial(self.weights.addcdiv_, self.gradients, self._roots, value=-options.learning_rate)


def rounded_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def _product(left: Tensor, right: Tensor, out: Tensor) -> _Operation:
    if left.shape[-1] == 1:
        return partial(torch.mul, left, right, out=out)
    if out.is_cuda:
        return partial(torch.bmm, left, right, out=out)
    # numpy's BLAS is over twice as fast as torch's on AMD processors.
    return partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy())
