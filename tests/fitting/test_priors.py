import jax
import jax.numpy as jnp
import numpy as np
from scipy import signal

from pltd_jax.fitting.priors import BLOCK, band_prior, edge_prior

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
