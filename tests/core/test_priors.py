import jax
import jax.numpy as jnp
import numpy as np
from scipy import signal

from pltd_jax.core.priors import BLOCK, band_prior, edge_prior

PLANES = np.random.default_rng(0).random((3, 27, 36), np.float32)


def test_edge_prior_is_the_log_determinant_of_the_structure_tensor():
    down, across = np.diff(PLANES, axis=1), np.diff(PLANES, axis=2)
    slopes = np.stack([down[..., 1:] + down[..., :-1], across[:, 1:] + across[:, :-1]]) / 2
    tensor = np.einsum("ibhw,jbhw->ijhw", slopes, slopes) / len(PLANES)
    for _ in range(2):
        tensor = signal.convolve(tensor, np.full((1, 1, 3, 3), 1 / 9), "valid")
    plain = np.linalg.slogdet(tensor.transpose(2, 3, 0, 1) + 1e-3 * np.eye(2))[1].mean() / 2
    np.testing.assert_allclose(jax.jit(edge_prior)(PLANES, 1e-3), plain, rtol=1e-4)


def test_band_prior_and_its_gradient_equal_the_plain_form():
    def plain(planes):
        window = planes[:, 2 : 3 + 2 * BLOCK, 5 : 6 + 3 * BLOCK]
        steps = jnp.stack([jnp.diff(window, axis=1)[..., :-1], jnp.diff(window, axis=2)[:, :-1]])
        blocks = steps.reshape(2, 3, 2, BLOCK, 3, BLOCK)
        covariance = jnp.einsum("dbrycx,derycx->drcbe", blocks, blocks) / BLOCK**2
        return jnp.linalg.slogdet(covariance + 1e-3 * jnp.eye(3))[1].mean() / 3

    def tuned(planes):
        return band_prior(planes, 1e-3, jnp.array([2, 5]))

    pairs = zip(*(jax.jit(jax.value_and_grad(f))(PLANES) for f in (tuned, plain)), strict=True)
    for ours, expected in pairs:
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-7)


def test_the_band_priors_second_derivatives_and_its_floors_are_right():
    def slopes(planes, floor):
        return jax.grad(band_prior, (0, 1))(planes, floor, jnp.array([2, 5]))

    direction = np.random.default_rng(1).standard_normal(PLANES.shape, np.float32)
    (_, by_floor), (curvature, _) = jax.jit(
        lambda at: jax.jvp(slopes, (at, 0.1), (direction, 0.0))
    )(PLANES)
    ahead, behind = (jax.jit(slopes)(PLANES + step * direction, 0.1)[0] for step in (1e-2, -1e-2))
    assert np.abs(curvature).max() > 1e-3
    np.testing.assert_allclose(curvature, (ahead - behind) / 2e-2, rtol=5e-3, atol=2e-5)
    above, below = (jax.jit(band_prior)(PLANES, floor, jnp.array([2, 5])) for floor in (0.11, 0.09))
    np.testing.assert_allclose(by_floor, (above - below) / 0.02, rtol=1e-2)
