import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pltd_jax import InputError, draw_mask
from pltd_jax.data.patterns import PATTERNS

shapes = st.tuples(st.integers(20, 40), st.integers(20, 40)).flatmap(
    lambda plane: st.sampled_from([plane, (*plane, 3), (*plane, 3, 2)])
)


@pytest.mark.parametrize("pattern", PATTERNS)
@given(shape=shapes, rate=st.floats(0.3, 0.95), seed=st.integers(0, 99))
def test_a_mask_meets_its_rate_and_repeats(pattern, shape, rate, seed):
    observed = draw_mask(pattern, shape, rate, seed)
    unit = shape[1] if pattern == "stripes" else shape[0] * shape[1]
    assert observed.shape == shape
    assert abs(observed.mean() - rate) <= 0.51 / unit
    np.testing.assert_array_equal(draw_mask(pattern, shape, rate, seed), observed)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_only_random_masks_differ_between_bands(pattern):
    observed = draw_mask(pattern, (40, 40, 3), 0.5)
    assert (observed == observed[..., :1]).all() == (pattern != "random")
    assert (observed != draw_mask(pattern, (40, 40, 3), 0.5, seed=1)).any()


@pytest.mark.parametrize("rate", [0, 1, 10, -0.1, np.nan])
def test_a_rate_is_a_share(rate):
    with pytest.raises(InputError, match="between 0 and 1"):
        draw_mask("random", (8, 8), rate)
