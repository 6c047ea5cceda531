import numpy as np
import pytest
from skimage.metrics import structural_similarity

from pltd_jax import InputError, score


def test_psnr_is_the_mean_over_bands():
    clean = np.zeros((4, 4, 2))
    assert score(clean, clean + np.array([0.1, 0.01])).psnr == pytest.approx((20 + 40) / 2)


def test_negative_values_do_not_widen_the_range():
    clean = np.full((4, 4), -0.5)
    assert score(clean, clean + 0.01).psnr == pytest.approx(40)


def test_integers_score_as_their_share_of_the_maximum(photo):
    other = photo[::-1]
    expected = pytest.approx(vars(score(photo / 255, other / 255)))
    assert vars(score(photo, other)) == expected
    assert vars(score(photo, other.astype(np.uint16) * 257)) == expected
    assert vars(score(photo.astype(np.int32), other.astype(np.int32), peak=255)) == expected


def test_ssim_uses_the_gaussian_window(photo):
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    expected = structural_similarity(photo, photo // 2, data_range=255, channel_axis=2, **window)
    assert score(photo, photo // 2).ssim == pytest.approx(expected)
    assert np.isnan(score(photo[:5, :5], photo[:5, :5] // 2).ssim)


def test_sam_is_the_angle_between_spectra():
    clean = np.tile([1.0, 0.0], (3, 3, 1))
    assert score(clean, np.full_like(clean, 0.2)).sam == pytest.approx(45)


def test_only_the_entries_asked_for_count():
    clean, result = np.zeros((2, 2)), np.array([[0.1, np.nan], [0.1, 5]])
    assert score(clean, result, where=[[1, 0], [1, 0]]).psnr == pytest.approx(20)
    with pytest.raises(InputError, match="NaN"):
        score(clean, result)


def test_shapes_must_agree(photo):
    with pytest.raises(InputError, match="cannot compare shapes"):
        score(photo, photo[1:])
