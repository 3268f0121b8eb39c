"""Times 300 full-batch steps of a deep stack beside mononet, on one core.

    python benchmarks/residual.py

The protocol is that of mononet's table (512 × 8, width 32, blocks of two layers), in float32 for
all. Each JAX back end gets the whole loop in one jit. Needs the `benchmark` extra.
"""

from timing import one_core, seconds

one_core()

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


GRAPH, PARAMS = nnx.split(nnx.Sequential(*layers(mononet.jax, rngs=nnx.Rngs(0))))


@jax.jit
def mononet_nnx(params: nnx.State) -> nnx.State:
    def loss(params: nnx.State) -> jax.Array:
        return optax.squared_error(nnx.merge(GRAPH, params)(X)[:, 0], Y).mean()

    def step(_: int, carry: tuple) -> tuple:
        update, state = adam.update(jax.grad(loss)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], update), state

    adam = optax.adam(RATE)
    return jax.lax.fori_loop(0, STEPS, step, (params, adam.init(params)))[0]


def main() -> None:
    runs = {
        "mononet, PyTorch": mononet_torch,
        "mononet, NNX": lambda: jax.block_until_ready(mononet_nnx(PARAMS)),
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
        first, later = seconds(run), seconds(run, repeats=3)
        print(f"{name:32}{later:9.2f}{max(first - later, 0):11.2f}", flush=True)


if __name__ == "__main__":
    main()
