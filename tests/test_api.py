import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from pltd_jax import InputError, draw_mask, restore, restore_many, score

pytestmark = pytest.mark.usefixtures("warm_exports", "near_patches")

FILL = {"method": "gaussian"}


def test_the_default_beats_both_coarse_fills_on_a_photograph(backbone):
    clean = data.astronaut()[20:276:4, 100:356:4]
    observed = draw_mask("random", clean.shape, 0.3)
    results = {
        method: restore(clean * observed, observed, method=method, backbone=backbone)
        for method in ("linear", "gaussian", "pltd")
    }
    linear, gaussian, pltd = (score(clean, result.image).psnr for result in results.values())
    assert pltd > gaussian > linear + 1
    result = results["pltd"]
    assert (result.status, result.preset, result.backbone) == ("ok", "fast", backbone)
    assert len(result.history) == result.config.steps
    assert result.history[-1] < result.history[0] / 10


@pytest.mark.filterwarnings("ignore:bands .* have no observed entry")
@pytest.mark.parametrize("shape", [(1, 1, 2), (9, 7), (12, 10, 2), (10, 11, 40), (12, 9, 3, 4)])
def test_pltd_takes_any_shape(shape):
    clean = (5000 + 100 * np.indices(shape).sum(axis=0)).astype(np.uint16)  # a ramp
    observed = draw_mask("random", shape, 0.5)
    image = restore(clean, observed, steps=3, settings={"latent": "low_rank"}).image
    assert (image.shape, image.dtype) == (shape, np.uint16)
    np.testing.assert_array_equal(image[observed], clean[observed])
    assert np.abs(image.astype(int) - clean)[~observed].mean() <= 100, "within one of its steps"


@given(st.sampled_from(["u1", "i1", "u2", ">i2", "i4", "u8", "i8", "f2", "f4", ">f8"]))
def test_values_at_a_types_limits_never_wrap_round(dtype):
    limits = (np.finfo if "f" in dtype else np.iinfo)(dtype)
    low, high = (limits.min, limits.max) if dtype != ">f8" else (-1e300, 1e300)
    clean = np.full((16, 16), low, dtype)
    clean[:, 8:] = high
    observed = draw_mask("random", clean.shape, 0.5)
    observed[:, 7:9] = True
    image = restore(clean, observed, **FILL).image
    assert image.dtype == clean.dtype
    assert np.isfinite(image).all()
    middle = float(low) / 2 + float(high) / 2
    np.testing.assert_array_equal(image > middle, clean > middle)


def test_nan_nodata_and_masked_arrays_all_mark_gaps(photo):
    clean, observed = photo.astype(np.float32), draw_mask("random", photo.shape, 0.5)
    expected = restore(clean, observed, **FILL).image
    for result in (
        restore(np.where(observed, clean, np.nan), **FILL),
        restore(np.where(observed, clean, -9999), nodata=-9999, **FILL),
        restore(np.ma.masked_array(clean, ~observed, hard_mask=True), **FILL),
        restore(clean, observed * np.uint8(255), **FILL),
    ):
        assert type(result.image) is np.ndarray
        np.testing.assert_array_equal(result.image, expected)


def test_units_do_not_matter(photo):
    clean, observed = photo.astype(np.float64), draw_mask("random", photo.shape, 0.5)
    plain = restore(clean - 300, observed, **FILL).image
    scaled = restore((clean - 300) * 1e-6, observed, **FILL).image
    np.testing.assert_allclose(scaled * 1e6, plain, atol=0.05)


def test_a_faint_band_is_restored_as_well_as_a_bright_one(photo):
    ranges, observed = np.array([1, 1e4, 1e-4]), draw_mask("random", photo.shape, 0.5)
    even, uneven = (
        score(photo / 255, restore(photo * gain, observed, **FILL).image / gain / 255).psnr
        for gain in (np.full(3, 1.0), ranges)
    )
    assert uneven > even - 0.5


def test_a_constant_band_stays_and_a_lost_band_is_interpolated(photo):
    cube = np.dstack([photo, np.full(photo.shape[:2], 7)]).astype(np.float32)
    observed = draw_mask("random", cube.shape, 0.5)
    observed[..., 1] = False
    with pytest.warns(UserWarning, match=r"bands \[2\] have no observed entry"):
        image = restore(cube, observed, **FILL).image
    assert (image[..., 3] == 7).all()
    np.testing.assert_allclose(image[..., 1], (image[..., 0] + image[..., 2]) / 2, atol=10)


def test_what_is_outside_is_neither_filled_nor_used(photo):
    observed, outside = draw_mask("random", photo.shape, 0.5), np.zeros(photo.shape[:2], bool)
    outside[:, :10] = True
    first, second = (
        restore(np.where(outside[..., None], value, photo), observed, outside=outside, **FILL).image
        for value in (0, 255)
    )
    assert (first[:, :10] == 0).all()
    assert (second[:, :10] == 255).all()
    np.testing.assert_array_equal(first[:, 10:], second[:, 10:])


def test_mixed_sizes_come_back_in_order_and_inputs_stay(photo):
    images = [photo.copy(), photo[:20, :, 0].copy(), photo[::-1].copy()]
    masks = [draw_mask("random", images[0].shape, 0.5), draw_mask("text", (20, 40), 0.9), None]
    results = restore_many(images, masks, **FILL)
    assert [result.image.shape for result in results] == [image.shape for image in images]
    np.testing.assert_array_equal(results[2].image, photo[::-1])
    np.testing.assert_array_equal(images[0], photo)


def test_a_diverged_fit_has_no_image(photo):
    observed, settings = draw_mask("random", photo.shape, 0.5), {"latent": "low_rank"}
    result = restore(photo, observed, optimizer="sgd", learning_rate=1e12, settings=settings)
    assert (result.status, result.image) == ("diverged", None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"observed": np.zeros((8, 8))}, "no entry is observed"),
        ({"observed": np.ones((8, 9))}, r"mask has shape \(8, 9\)"),
        ({"observed": np.arange(64).reshape(8, 8)}, "64 values"),
        ({"data": np.ones(8)}, "must be height x width"),
        ({"data": np.ones((8, 8), complex)}, "complex"),
        ({"method": "plt"}, "did you mean 'pltd'"),
        ({"preset": "fats"}, "did you mean 'fast'"),
        ({"steps": 0}, "steps=0"),
        ({"settings": {"rnak": 3}}, "did you mean 'rank'"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"seed": -1}, "seed"),
        ({"backbone": "dinov2-smal"}, "dinov2-small"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        restore(**{"data": np.ones((8, 8, 3)), "observed": np.eye(8), **arguments})


def test_double_precision_in_jax_changes_nothing(photo):
    observed, options = draw_mask("random", photo.shape, 0.5), {"settings": {"latent": "low_rank"}}
    with jax.enable_x64(True):
        double = restore(photo, observed, steps=12, **options)
    np.testing.assert_array_equal(double.image, restore(photo, observed, steps=12, **options).image)
