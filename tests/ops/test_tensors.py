"""The shared tensor operations, held to their algebra and to float64 references."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft

from pltd_jax.methods.classical.ftnn import FILTERS, framelet
from pltd_jax.methods.classical.networks import Network
from pltd_jax.ops import tensors

# Few shapes, since each is compiled anew: odd, even, tall, wide, and with sides of one.
SHAPES = [(1, 1, 1), (7, 4, 1), (3, 8, 2), (6, 5, 3)]
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
axes = st.integers(0, 2)
thresholds = st.floats(0, 4, width=32, allow_subnormal=False)
shrink_singular_values = jax.jit(tensors.shrink_singular_values)
shrink_tubal = jax.jit(tensors.shrink_tubal, static_argnums=2)


def normal(rng, shape):
    return rng.standard_normal(shape, np.float32)


cubes = st.builds(normal, generators, st.sampled_from(SHAPES))


def shrunk_by_svd(matrices, threshold):
    left, values, right = np.linalg.svd(matrices.astype(complex), full_matrices=False)
    return left * np.maximum(values - threshold, 0)[..., None, :] @ right


@settings(max_examples=12)
@given(cubes, axes)
def test_an_unfolding_has_a_slice_in_each_row_and_folds_back(cube, axis):
    matrix = tensors.unfold(cube, axis)
    assert_array_equal(matrix[-1], cube.take(-1, axis).ravel())
    assert_array_equal(tensors.fold(matrix, axis, cube.shape), cube)


@given(generators, st.tuples(*3 * [st.integers(1, 24)]), axes)
def test_a_square_unfolding_folds_back(rng, shape, axis):
    cube = normal(rng, shape)
    assert_array_equal(tensors.square_fold(tensors.square_unfold(cube, axis), axis, shape), cube)


@pytest.mark.parametrize(
    ("shape", "rows", "columns"), [((256, 256, 3), 32, 24), ((512, 512, 31), 128, 124)]
)
def test_square_unfoldings_have_the_sizes_that_the_authors_list(shape, rows, columns):
    sizes = [tensors.square_unfold(np.empty(shape, bool), axis).shape for axis in range(3)]
    assert sizes == [shape, (rows, columns, shape[0]), (columns, rows, shape[1])]


@given(generators, st.tuples(*3 * [st.integers(1, 24)]))
def test_a_square_unfolding_never_mixes_bands_in_a_line(rng, shape):
    spectra = np.broadcast_to(normal(rng, shape[2]), shape)
    assert not np.ptp(tensors.square_unfold(spectra, 1), axis=0).any()
    assert not np.ptp(tensors.square_unfold(spectra, 2), axis=1).any()


@given(cubes, thresholds)
def test_shrinking_moves_each_entry_towards_zero(cube, threshold):
    expected = np.sign(cube) * np.maximum(np.abs(cube) - threshold, 0)
    assert_allclose(tensors.shrink(cube, threshold), expected, atol=1e-6)


@given(cubes, thresholds, st.booleans())
def test_singular_values_shrink_as_by_an_svd(cube, threshold, is_complex):
    matrices = cube + 1j * cube[::-1, ::-1] if is_complex else cube
    expected = shrunk_by_svd(matrices, threshold)
    assert_allclose(shrink_singular_values(matrices, threshold), expected, atol=2e-5)


@given(generators, st.sampled_from([0, 1e-6, 1e-4, 1e-2]))
def test_small_singular_values_survive_float32(rng, threshold):
    left, right = np.linalg.qr(rng.standard_normal((2, 32, 32))).Q
    matrix = (left * np.logspace(0, -7, 32) @ right).astype(np.float32)
    error = shrink_singular_values(matrix, threshold) - shrunk_by_svd(matrix, threshold)
    assert np.linalg.norm(error, 2) < 3e-6 + 2 * min(threshold, 1e-4)


def test_a_zero_matrix_stays_zero_at_a_zero_threshold():
    assert_array_equal(shrink_singular_values(np.zeros((3, 8, 2), np.float32), 0.0), 0)


@given(cubes, thresholds)
def test_tubal_shrinking_by_fft_shrinks_the_block_circulant_matrix(cube, threshold):
    rows, columns, depth = cube.shape
    circulant = np.block([[cube[..., i - j] for j in range(depth)] for i in range(depth)])
    first_blocks = shrunk_by_svd(circulant, threshold)[:, :columns].reshape(depth, rows, columns)
    assert_allclose(
        shrink_tubal(cube, threshold, "fft"), first_blocks.transpose(1, 2, 0), atol=2e-5
    )


@given(cubes, thresholds)
def test_tubal_shrinking_by_dct_shrinks_each_transformed_slice(cube, threshold):
    slices = shrunk_by_svd(fft.dct(cube, norm="ortho").T, threshold).real.T
    assert_allclose(shrink_tubal(cube, threshold, "dct"), fft.idct(slices, norm="ortho"), atol=2e-5)


@given(cubes, generators, axes)
def test_differences_are_circular_and_have_their_adjoint(cube, rng, axis):
    other, gradient = normal(rng, cube.shape), np.asarray(tensors.difference(cube, axis))
    assert_array_equal(gradient, np.diff(cube, axis=axis, append=cube.take([0], axis)))
    adjoint = np.asarray(tensors.difference_adjoint(other, axis))
    assert np.vdot(gradient, other) == pytest.approx(np.vdot(cube, adjoint), abs=1e-4)


@settings(max_examples=12)
@given(cubes, st.dictionaries(axes, thresholds, min_size=1))
def test_smoothing_solves_its_equation(cube, weights):
    solution = jax.jit(tensors.solve_smoothing)(cube, weights)
    curvature = sum(
        weight * tensors.difference_adjoint(tensors.difference(solution, axis), axis)
        for axis, weight in weights.items()
    )
    assert_allclose(solution + curvature, cube, atol=1e-4)


@given(st.sampled_from(list(FILTERS)), st.integers(1, 6), st.integers(1, 40))
def test_a_framelet_is_a_tight_frame(filters, levels, bands):
    analysis, weights = framelet(filters, levels, bands)
    assert len(analysis) == len(weights) == bands * (1 + levels * (len(FILTERS[filters]) - 1))
    assert_allclose(analysis.T @ analysis, np.eye(bands), atol=1e-6)


RING = Network((4, 5, 2, 3), {(0, 1): 2, (1, 2): 3, (2, 3): 1, (3, 0): 2})
FULL = Network((4, 5, 2, 3), dict.fromkeys(itertools.combinations(range(4), 2), 2))


@settings(max_examples=5)
@given(generators)
def test_a_ring_is_a_trace_of_products(rng):
    first, second, third, last = cores = [normal(rng, shape) for shape in RING.factor_shapes()]
    tensor = np.asarray(RING.contract(cores))
    for i, j, k, t in np.ndindex(RING.shape):
        trace = np.trace(first[i].T @ second[j] @ third[k] @ last[t])
        assert tensor[i, j, k, t] == pytest.approx(trace, abs=1e-4)


@pytest.mark.parametrize(("network", "axis"), [(RING, 0), (RING, 2), (FULL, 1), (FULL, 3)])
def test_a_refit_zeroes_the_gradient_of_its_objective(network, axis):
    rng = np.random.default_rng(axis)
    factors = [normal(rng, shape) for shape in network.factor_shapes()]
    tensor, anchor = normal(rng, network.shape), normal(rng, factors[axis].shape)

    @jax.jit
    @jax.grad
    def gradient(factor):
        error = network.contract([*factors[:axis], factor, *factors[axis + 1 :]]) - tensor
        return (error**2).sum() + 3 * ((factor - anchor) ** 2).sum()

    refitted = jax.jit(lambda: network.refit(factors, axis, tensor, anchor, 3.0))()
    assert np.linalg.norm(gradient(refitted)) < 1e-4 * np.linalg.norm(gradient(factors[axis]))
