import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pltd_jax.ops.convolution import Convolution, reference

FORMS = {
    "per pixel": (1, 5, 7),
    "thin inputs": (3, 2, 20),
    "thin outputs": (3, 20, 3),
    "wide": (3, 18, 20),
}


def values_and_gradients(convolve, image, kernel):
    result, pull_back = jax.vjp(convolve, image, kernel)
    return result, *pull_back(jnp.cos(jnp.arange(result.size, dtype=float)).reshape(result.shape))


@pytest.mark.parametrize(("channel_axis", "area"), [(0, (7, 10)), (2, (37, 5)), (2, (1, 1))])
@pytest.mark.parametrize("form", FORMS)
def test_each_cpu_form_equals_the_reference(form, channel_axis, area):
    size, inputs, outputs = FORMS[form]
    rng = np.random.default_rng(0)
    image = rng.standard_normal((*area, inputs), np.float32)
    kernel = rng.standard_normal((size, size, inputs, outputs), np.float32)
    convolve = Convolution("cpu", channel_axis)

    def tuned(image, kernel):
        return convolve.channels_last(convolve(convolve.arranged(image, 2), kernel))

    compare = jax.jit(values_and_gradients, static_argnums=0)
    for ours, plain in zip(*(compare(f, image, kernel) for f in (tuned, reference)), strict=True):
        np.testing.assert_allclose(ours, plain, atol=2e-5 * np.abs(plain).max())


@pytest.mark.parametrize(("platform", "native"), [("cpu", False), ("gpu", True), ("tpu", True)])
def test_only_accelerators_use_xlas_convolution(platform, native):
    traced = jax.make_jaxpr(Convolution(platform))(jnp.ones((8, 8, 20)), jnp.ones((3, 3, 20, 20)))
    assert ("conv_general_dilated" in str(traced)) == native
