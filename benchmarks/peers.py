"""The paper's networks in plain PyTorch, as their equations are printed.

Each takes histories `[entity, time, series]` or, if it is a head, features `[entity, column]`.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, softplus


class Mlp(nn.Module):
    def __init__(self, *sizes: int) -> None:
        super().__init__()
        shapes = [(after, before) for before, after in itertools.pairwise(sizes)]
        self.thetas = nn.ParameterList(torch.rand(shape) - 3 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(shape[0]) for shape in shapes)

    def forward(self, h: Tensor) -> Tensor:
        for index, (theta, bias) in enumerate(zip(self.thetas, self.biases, strict=True)):
            h = linear(h.tanh() if index else h, softplus(theta), bias)
        return h


class Exposure(nn.Module):
    def __init__(self, series: int = 1) -> None:
        super().__init__()
        self.g1, self.g2 = (nn.ModuleList(Mlp(1, 16, 8, 1) for _ in range(series)) for _ in "12")
        self.decay = nn.Parameter(torch.full((series,), 2.2))
        self.head = Mlp(2 * series, 16, 8, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels, peaks = [], []
        for g1, g2, decay, series in zip(
            self.g1, self.g2, self.decay.sigmoid(), x.unbind(2), strict=True
        ):
            first, *later = series.split(1, dim=1)
            e, m = g1(first), g2(first)
            for step in later:
                e, m = decay * e + g1(step), torch.maximum(m, g2(step))
            levels.append(e)
            peaks.append(m)
        return self.head(torch.cat(levels + peaks, dim=1))


class Generic(nn.Module):
    """The accumulator bank, or the Elman recurrence."""

    def __init__(self, series: int, elman: bool) -> None:
        super().__init__()
        self.drive, self.head = Mlp(series, 32, 32), Mlp(32, 16, 8, 1)
        self.theta = nn.Parameter(torch.rand(32, 32) - 4) if elman else None

    def forward(self, x: Tensor) -> Tensor:
        h, weights = torch.zeros(len(x), 32), None if self.theta is None else softplus(self.theta)
        for drive in self.drive(x).unbind(1):
            h = 0.9 * h + drive if weights is None else (linear(h, weights) + drive).tanh()
        return self.head(h)


class Lattice(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.knots, self.slopes, self.weights = (nn.Parameter(torch.rand(inputs, 8)) for _ in "123")
        self.theta = nn.Parameter(torch.full((1, 2**inputs), -8.0))

    def forward(self, x: Tensor) -> Tensor:
        waves = (softplus(self.slopes) * (x.log1p()[..., None] - self.knots)).sigmoid()
        products = torch.ones(len(x), 1)
        for c in (self.weights.softmax(1) * waves).sum(2).split(1, dim=1):
            products = torch.cat([products, products * c], dim=1)
        return linear(products, softplus(self.theta))


class Recurrent(nn.Module):
    """PyTorch's own `nn.RNN` or `nn.LSTM`."""

    def __init__(self, kind: type[nn.RNN | nn.LSTM], series: int) -> None:
        super().__init__()
        self.layers, self.readout = kind(series, 32, 2, batch_first=True), nn.Linear(32, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.readout(self.layers(x)[0][:, -1])
