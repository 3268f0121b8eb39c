import dataclasses
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mono_jax.cofit.blocks.charts import claim
from mono_jax.cofit.blocks.codes import Routed
from mono_jax.cofit.blocks.fit import cofit_blocks
from mono_jax.cofit.blocks.frames import EMPTY, learn_frames, lift, route
from mono_jax.cofit.loop import ConvergenceError, Settings
from mono_jax.errors import InputError


def axes(blocks, width, spare=0):
    return np.eye(blocks * width + spare)[: blocks * width].reshape(blocks, width, -1)


def random_frames(rng, blocks, width, columns):
    return np.linalg.qr(rng.normal(size=(blocks, columns, width))).Q.mT


def sphere(rng, *shape):
    y = rng.normal(size=shape)
    return y / np.linalg.norm(y, axis=-1, keepdims=True)


def blur(rng, x, noise=0.03):
    return x + noise * rng.normal(size=x.shape)


def error(a, b):
    return np.square(a - b).sum(axis=1).mean()


def charted(fit):
    return sorted(chart.blocks for chart in fit.model.charts)


def ring_beside_cloud(seed, rows=2000, overlap=0.97):
    """A ring in block 0 and a Gaussian in block 1, whose planes nearly share an axis."""
    rng = np.random.default_rng(seed)
    frames = axes(2, 2)
    frames[1, 0] = [0, overlap, np.sqrt(1 - overlap**2), 0]
    clean = sphere(rng, rows, 2) @ frames[0] + rng.normal(size=(rows, 2)) @ frames[1]
    return blur(rng, clean, 0.05), clean, frames


@pytest.fixture(scope="module")
def trap():
    x, _, frames = ring_beside_cloud(0)
    return x, cofit_blocks(x, frames, 2)


def test_the_cofit_closes_a_trap_that_exact_codes_fall_into(trap):
    x, fit = trap
    linear = dataclasses.replace(fit.model, charts=())
    assert error(linear.reconstruct(x), x) < 1e-8  # nothing is counted twice to begin with
    assert charted(fit) == [(0,)]
    objectives = [each.objective for each in fit.rounds]
    assert (np.diff(objectives) <= 0).all()
    assert objectives[-1] < objectives[0] / 3
    new, clean, _ = ring_beside_cloud(1)
    errors = [error(model.reconstruct(new), clean) for model in (fit.model, linear, fit.one_shot)]
    assert errors[0] < errors[1] < errors[2] / 2


def test_the_telemetry_is_the_objective_computed_the_long_way(trap):
    x, fit = trap
    first, last, encoding = fit.rounds[0], fit.rounds[-1], fit.encoding
    assert first.loss == pytest.approx(len(x) * error(fit.one_shot.reconstruct(x), x))
    assert last.loss == pytest.approx(len(x) * error(encoding.linear + encoding.curved, x))
    assert last.penalty == pytest.approx(1e-6 * np.square(encoding.codes[~encoding.owned]).sum())
    assert last.explained == pytest.approx(1 - last.loss / np.square(x - x.mean(axis=0)).sum())
    assert last.charge == pytest.approx(2 * np.log(fit.model.charts[0].verdict.line.n_eff))


def test_a_kept_model_reconstructs_each_row_whatever_its_batch(trap):
    x, fit = trap
    model = pickle.loads(pickle.dumps(fit.model))
    whole = model.reconstruct(x)
    assert error(whole, x) == pytest.approx(error(fit.encoding.reconstruction, x), rel=0.1)
    np.testing.assert_allclose(model.reconstruct(x[7:8]), whole[7:8], atol=1e-9)
    assert model.reconstruct(x[:0]).shape == (0, 4)


def test_running_out_of_rounds_is_an_error(trap):
    x, fit = trap
    with pytest.raises(ConvergenceError):
        cofit_blocks(x, fit.model.frames, 2, settings=Settings(max_rounds=2))


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**200])
def test_units_change_nothing(trap, scale):
    x, fit = trap
    scaled = cofit_blocks(x * scale, fit.model.frames, 2).encoding.reconstruction
    np.testing.assert_allclose(scaled / scale, fit.encoding.reconstruction, atol=1e-9)


def test_free_codes_are_the_ridge_regression_of_what_the_charts_leave():
    rng = np.random.default_rng(0)
    x, frames = rng.normal(size=(30, 5)), random_frames(rng, 6, 2, 5)
    routed = Routed.of(x, frames, 3, ridge=0.1)
    codes, owned = rng.normal(size=(30, 3, 2)), rng.random((30, 3)) < 0.4
    solved = routed.solve(codes, owned)
    np.testing.assert_array_equal(solved[owned], codes[owned])
    for row, routes, own, new in zip(x, routed.routes, owned, solved, strict=True):
        assert set(routes) == set(np.argsort(-np.linalg.norm(frames @ row, axis=1))[:3])
        target = row - np.einsum("kb,kbp->p", new[own], frames[routes[own]])
        free = frames[routes[~own]].reshape(-1, 5)
        expected = np.linalg.solve(free @ free.T + 0.1 * np.eye(len(free)), free @ target)
        np.testing.assert_allclose(new[~own].ravel(), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("columns", "blocks", "width", "active"),
    [(2, 1, 2, 1), (8, 4, 2, 1), (4, 8, 2, 1), (12, 3, 4, 2)],
)
def test_routing_does_not_turn_gaussian_noise_into_charts(columns, blocks, width, active):
    rng = np.random.default_rng(0)
    frames = random_frames(rng, blocks, width, columns)
    fits = [cofit_blocks(rng.normal(size=(1000, columns)), frames, active) for _ in range(10)]
    assert sum(len(fit.model.charts) for fit in fits) <= 0.05 * blocks * len(fits)


def test_pairs_that_share_a_block_count_it_once():
    rng = np.random.default_rng(0)
    ring = sphere(rng, 1000, 2)
    x = blur(rng, np.c_[ring, ring[:, 1]])  # blocks 0 and 1 form a ring, and so do 0 and 2
    fit = cofit_blocks(x, axes(3, 1), 3)
    assert charted(fit) in ([(0, 1)], [(0, 2)])
    assert error(fit.encoding.reconstruction, x) < 0.003
    sites, owned = claim(Routed.of(x, axes(3, 1), 3, 1e-6), [(0, 1), (0, 2)])
    assert [len(site.rows) for site in sites] == [1000, 0]
    assert owned.sum() == 2000


def test_pairs_may_share_a_block_on_different_rows_and_own_only_those():
    rng = np.random.default_rng(0)
    x = np.zeros((1500, 4))
    x[:500, [0, 1]], x[500:1000, [0, 2]] = sphere(rng, 2, 500, 2)
    x[1000:, [0, 3]] = 3 * rng.normal(size=(500, 2))
    fit = cofit_blocks(x, axes(4, 1), 2)
    assert charted(fit) == [(0, 1), (0, 2)]
    assert fit.encoding.owned[:1000].all()
    np.testing.assert_allclose(fit.encoding.linear[1000:], x[1000:], rtol=1e-5)


def test_two_rings_get_a_chart_each_and_a_sphere_gets_one_pair():
    rng = np.random.default_rng(0)
    torus = sphere(rng, 1000, 2, 2).reshape(-1, 4)
    assert charted(cofit_blocks(blur(rng, torus), axes(2, 2), 2)) == [(0,), (1,)]
    assert charted(cofit_blocks(blur(rng, sphere(rng, 1000, 4)), axes(2, 2), 2)) == [(0, 1)]


def test_an_owned_block_does_not_leak_into_an_overlapping_one():
    rng = np.random.default_rng(0)
    frames, rings = ring_beside_cloud(0, overlap=0.8)[2], sphere(rng, 2000, 2, 2)
    x = blur(rng, np.einsum("nkb,kbp->np", rings, frames), 0.01)
    fit = cofit_blocks(x, frames, 2)
    assert charted(fit) == [(0,), (1,)]
    routed, codes = Routed.of(x, frames, 2, 1e-6), fit.encoding.codes
    for block in (0, 1):
        others = lift(codes * (routed.routes != block)[:, :, None], routed.routes, frames)
        y = routed.coordinates(codes, routed.site((block,)))
        np.testing.assert_allclose(y, (x - others) @ frames[block].T, atol=1e-6)
        assert error(y, rings[:, block]) < 0.005


def test_a_pair_counts_a_shared_direction_once():
    x, _, frames = ring_beside_cloud(0, rows=50)
    routed = Routed.of(x, frames, 2, 1e-10)
    y = routed.coordinates(np.zeros((50, 2, 2)), routed.site((0, 1)))
    np.testing.assert_allclose(y @ frames.reshape(4, 4), x, atol=1e-6)


def test_padding_does_not_fire_block_zero():
    rng = np.random.default_rng(0)
    x = np.zeros((900, 4))
    x[:300, :2], x[300:600, 2:] = sphere(rng, 300, 2), rng.normal(size=(300, 2))
    fit = cofit_blocks(x, axes(2, 2), 2)
    assert (fit.encoding.routes == EMPTY).sum() == 1200
    assert charted(fit) == [(0,)]
    np.testing.assert_array_equal(fit.encoding.owned.any(axis=1), np.arange(900) < 300)
    np.testing.assert_allclose(fit.model.reconstruct(x[300:]), x[300:], rtol=1e-5)


@pytest.mark.parametrize(("rows", "charts"), [(63, 0), (64, 1)])
def test_a_chart_needs_64_rows(rows, charts):
    x = sphere(np.random.default_rng(0), rows, 2)
    assert len(cofit_blocks(x, axes(1, 2), 1).model.charts) == charts


@pytest.mark.parametrize("active", [1, 2])
def test_learned_frames_are_the_planted_planes_and_get_their_charts(active):
    rng = np.random.default_rng(0)
    planted = random_frames(rng, 8, 2, 32)
    routes = np.argsort(rng.random((2000, 8)))[:, :active]
    x = blur(rng, lift(sphere(rng, 2000, active, 2), routes, planted))
    frames = learn_frames(x, 8, 2, active)
    shared = np.square(np.einsum("gbp,hcp->ghbc", planted, frames)).sum(axis=(2, 3)) / 2
    assert shared.max(axis=1).min() > 0.98
    assert charted(cofit_blocks(x, frames, active)) == [(block,) for block in range(8)]


AWKWARD = {
    "wide": lambda rng: rng.normal(size=(5, 40)),
    "rank one": lambda rng: np.outer(rng.normal(size=200), [1, 2, 0, 4]),
    "few distinct rows": lambda rng: np.eye(4, dtype=bool)[rng.integers(2, size=200)],
    "one row fires": lambda rng: np.eye(200, 4) * [1, 0, 0, 0],
    "offset": lambda rng: 1e9 + rng.normal(size=(200, 4)),
    "outlier": lambda rng: rng.normal(size=(200, 4)) + 1e30 * np.eye(200, 4),
    "heavy tails": lambda rng: rng.standard_cauchy((200, 4)).astype(np.float32),
    "frame": lambda rng: pd.DataFrame(rng.poisson(1, (200, 4))).astype({0: "Int64", 1: float}),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_any_matrix_converges_without_a_warning(name):
    x = AWKWARD[name](np.random.default_rng(0))
    fit = cofit_blocks(x, learn_frames(x, 3, 2, 2), 2)
    x = np.asarray(x, float)
    assert error(fit.model.reconstruct(x), x) < 0.5 * error(x, 0)
    assert fit.rounds[-1].objective <= fit.rounds[0].objective * (1 + 1e-6)


def test_rounds_and_memory_per_row_do_not_grow_with_the_rows():
    costs = []
    for rows in (3000, 30_000):
        x, _, frames = ring_beside_cloud(0, rows)
        tracemalloc.start()
        rounds = len(cofit_blocks(x, frames, 2).rounds)
        costs.append(np.array([rounds, tracemalloc.get_traced_memory()[1] / rows]))
        tracemalloc.stop()
    assert (costs[1] < 1.5 * costs[0]).all()


def test_batches_do_not_change_the_routing():
    rng = np.random.default_rng(0)
    x, frames = rng.normal(size=(3000, 4)), random_frames(rng, 400, 2, 4)
    expected = np.linalg.norm(np.einsum("np,gbp->ngb", x, frames), axis=2).argmax(axis=1)
    np.testing.assert_array_equal(route(x, frames, 1)[0][:, 0], expected)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"x": np.ones(4)}, r"axes \[row, column\]"),
        ({"x": np.eye(5)}, "5 columns, but the frames have 4"),
        ({"x": np.empty((0, 4))}, "empty"),
        ({"x": np.ones((9, 4))}, "nothing to fit"),
        ({"x": [[0, 1, 2, 3], [0, 1, np.nan, 3]]}, r"x\[1, 2\] is nan"),
        ({"x": 1e200 * np.eye(4)}, "at most 1e"),
        ({"x": [[1, 2], [3]]}, "rectangular"),
        ({"x": [list("abcd")]}, "real numbers"),
        ({"x": 1j * np.eye(4)}, "real numbers"),
        ({"x": sparse.eye_array(4)}, "dense"),
        ({"frames": np.eye(4)}, r"axes \[block, width, column\]"),
        ({"frames": axes(2, 2) * [1, 1, 1, 2]}, "frame 1 are not orthonormal"),
        ({"active": 3}, "active must be a whole number from 1 to 2"),
        ({"active": 1.5}, "whole number"),
        ({"code_ridge": 0}, "code_ridge"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        cofit_blocks(**{"x": np.eye(4), "frames": axes(2, 2), "active": 1} | changes)


@pytest.mark.parametrize(
    ("sizes", "name"), [((0, 2, 1), "blocks"), ((2, 5, 1), "width"), ((2, 2, 3), "active")]
)
def test_bad_sizes_of_a_dictionary_are_named(sizes, name):
    with pytest.raises(InputError, match=name):
        learn_frames(np.eye(4), *sizes)
