"""Times 300 full-batch steps of a deep stack beside mononet, on one core.

    python benchmarks/residual.py

The protocol is that of mononet's table (512 × 8, width 32, blocks of two layers), in float32 for
all. NNX is timed as Flax's guide trains it, one jitted step at a time, and also with the whole
loop in one jit, as ours is. Needs the `benchmark` extra.
"""

from timing import one_core, seconds

one_core()

from typing import Any

import jax
import mononet.jax
import mononet.torch
import optax
import torch
from flax import nnx

from mono_jax.experiments.e12_teachers import Teacher
from mono_jax.models.descent import Descent
from mono_jax.nn import MonoStack

STEPS, RATE, WIDTH, DEPTH = 300, 1e-2, 32, 32
SPLITS = Teacher("softplus_sum").load(0)
X, Y = SPLITS.train.static.astype("f4"), SPLITS.train.labels.astype("f4")


def layers(back_end: object, **extra: object) -> list:
    linear, residual = (getattr(back_end, name) for name in ("MonoLinear", "MonoResidual"))
    shared = {"mode": "absolute", "activation": "elu"} | extra
    page = {"beta_gate": "scaled_elu", "near_zero_scale": 1.0}
    blocks = [residual(WIDTH, WIDTH, **page, **shared) for _ in range(DEPTH // 2)]
    return [linear(X.shape[1], WIDTH, **shared), *blocks, linear(WIDTH, 1, **shared)]


def mononet_torch() -> None:
    network = torch.nn.Sequential(*layers(mononet.torch))
    adam = torch.optim.Adam(network.parameters(), RATE, fused=True)
    x, y = torch.from_numpy(X), torch.from_numpy(Y)
    for _ in range(STEPS):
        adam.zero_grad()
        torch.nn.functional.mse_loss(network(x)[:, 0], y).backward()
        adam.step()


NETWORK = nnx.Sequential(*layers(mononet.jax, rngs=nnx.Rngs(0)))
GRAPH, PARAMS = nnx.split(NETWORK)
ADAM = optax.adam(RATE)


@nnx.jit
def nnx_step(network: nnx.Module, optimiser: nnx.Optimizer) -> None:
    optimiser.update(network, nnx.grad(nnx_loss)(network))


def nnx_loss(network: Any) -> Any:
    return optax.squared_error(network(X)[:, 0], Y).mean()


def nnx_by_step() -> None:
    optimiser = nnx.Optimizer(network := nnx.clone(NETWORK), ADAM, wrt=nnx.Param)
    for _ in range(STEPS):
        nnx_step(network, optimiser)
    jax.block_until_ready(nnx.state(network))


@jax.jit
def nnx_in_one_jit(params: Any) -> Any:
    def step(_: int, carry: tuple) -> tuple:
        gradient = jax.grad(lambda params: nnx_loss(nnx.merge(GRAPH, params)))(carry[0])
        update, state = ADAM.update(gradient, carry[1])
        return optax.apply_updates(carry[0], update), state

    return jax.lax.fori_loop(0, STEPS, step, (params, ADAM.init(params)))[0]


def main() -> None:
    runs = {
        "mononet, PyTorch": mononet_torch,
        "mononet, NNX": nnx_by_step,
        "mononet, NNX, loop in one jit": lambda: jax.block_until_ready(nnx_in_one_jit(PARAMS)),
    }
    stacks = {
        "default, depth 32": MonoStack(depth=DEPTH),
        "absolute, depth 32": MonoStack(depth=DEPTH, mode="absolute"),
        "default, depth 8": MonoStack(depth=8),
        "default, depth 128": MonoStack(depth=128),
    }
    for name, stack in stacks.items():
        runs[f"mono-jax, {name}"] = lambda stack=stack: Descent(stack).fit(SPLITS, 0)  # type: ignore[misc]
    print(f"{'':32}{'train s':>9}{'compile s':>11}")
    for name, run in runs.items():
        first, later = seconds(run), seconds(run, repeats=2)
        print(f"{name:32}{later:9.2f}{max(first - later, 0):11.2f}", flush=True)


if __name__ == "__main__":
    main()
