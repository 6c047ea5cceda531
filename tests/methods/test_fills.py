import numpy as np

from pltd_jax import draw_mask, restore, score


def test_linear_is_exact_on_a_plane():
    rows, columns = np.mgrid[:12, :15]
    plane, observed = 2.0 * rows - columns, draw_mask("random", (12, 15), 0.2)
    observed[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    np.testing.assert_allclose(restore(plane, observed, method="linear").image, plane, atol=1e-5)


def test_gaussian_gains_from_correlated_bands(photo):
    observed = draw_mask("random", photo.shape, 0.3)
    linear, gaussian = (
        score(photo, restore(photo, observed, method=name).image) for name in ("linear", "gaussian")
    )
    assert gaussian.psnr > linear.psnr + 2
