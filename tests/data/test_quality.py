import numpy as np
import pytest

from pltd_jax import InputError, observed_from_qa

# Collection 2's usual values: clear, fill, dilated cloud, cloud, shadow, cirrus, water, snow.
QA_PIXEL = np.array([[21824, 1, 21826, 22280, 23888, 54596, 21952, 30048]], np.uint16)
SCL = np.arange(12, dtype=np.uint8)[None]


def gaps(*arguments, **options):
    return np.flatnonzero(~observed_from_qa(*arguments, **options)).tolist()


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int32, np.float32])
def test_landsats_usual_gaps_in_any_type(dtype):
    assert gaps(QA_PIXEL.astype(dtype), "landsat") == [1, 2, 3, 4, 5]


def test_classes_bits_and_values_add_up_and_fill_always_counts():
    assert gaps(QA_PIXEL, "landsat", "snow") == [1, 7]
    assert gaps(QA_PIXEL, "landsat", ["cloud"], bits=7, values=[21824]) == [0, 1, 3, 6]
    assert gaps(SCL, "sentinel2") == [0, 1, 3, 8, 9, 10]
    assert gaps(SCL, "sentinel2", ["cloud", "snow"]) == [0, 8, 9, 11]
    assert gaps(SCL, bits=[3], values=2) == [2, 8, 9, 10, 11]


def test_nan_and_masked_entries_are_gaps():
    assert gaps([[4.0, np.nan, 9.0, 5.0]], "sentinel2") == [1, 2]
    assert gaps(np.ma.masked_equal([[0, 255, 3]], 255), values=3) == [1, 2]


def test_clouds_grow_within_their_date_and_scan_lines_do_not():
    qa = np.full((7, 8, 3), 4)
    qa[2, 3, 1], qa[6, :, 2] = 9, 0
    expected = qa != 0
    expected[1:4, 2:5, 1] = False
    np.testing.assert_array_equal(observed_from_qa(qa, "sentinel2", grow=1), expected)
    first = observed_from_qa(np.moveaxis(qa, 2, 0), "sentinel2", grow=1, time_axis=0)
    np.testing.assert_array_equal(first, np.moveaxis(expected, 2, 0))
    with pytest.warns(UserWarning, match="time_axis=0"):
        observed_from_qa(np.full((3, 16, 16), 4), "sentinel2", grow=1)


@pytest.mark.parametrize(
    ("qa", "options", "cause"),
    [
        (SCL, {"product": "sentinel2", "classes": ["shadow"]}, "did you mean 'cloud_shadow'"),
        (SCL, {"product": "sentinel"}, "did you mean 'sentinel2'"),
        (SCL, {"classes": ["cloud"]}, "name the QA's type"),
        (SCL, {}, "name the QA's type"),
        (SCL, {"product": "landsat"}, "not QA_PIXEL of the type landsat"),
        (np.arange(900, 1000)[None], {"product": "landsat"}, "not QA_PIXEL of the type landsat"),
        (QA_PIXEL, {"product": "sentinel2"}, "not SCL of the type sentinel2"),
        (SCL / 2, {"product": "sentinel2"}, "fractions"),
        (SCL, {"bits": [40]}, "from 0 to 31"),
        (SCL, {"values": ["cloud"]}, "whole numbers"),
        (SCL, {"values": 1, "grow": -1}, "0 or more"),
        (SCL[0], {"values": 1}, "must be an image"),
    ],
)
def test_what_cannot_be_meant_is_refused(qa, options, cause):
    with pytest.raises(InputError, match=cause):
        observed_from_qa(qa, **options)
