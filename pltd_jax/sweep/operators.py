"""A sweep's inverse problems: what is measured of a clean image, and its plain inverse."""

import pkgutil

import numpy as np

from pltd_jax.data.measurement import Measurement
from pltd_jax.data.shapes import Cube
from pltd_jax.errors import InputError, require, require_known
from pltd_jax.methods.linear import interpolate
from pltd_jax.plugins import Plugin, cause_of, is_plugin, load_plugin

OPERATORS = ("blur", "downsample", "coded", "fourier")
PICTURES = ("blur", "downsample")  # what they give is the image already, but for its size


def find_operator(choice: object) -> Plugin | None:
    if choice is None or (isinstance(choice, str) and choice == "none"):
        return None
    if is_plugin(choice):
        return load_plugin("operator", choice, "image", "image, key")
    require_known("operator", name := str(choice), ("none", *OPERATORS))
    return Plugin(name, pkgutil.resolve_name(f"pltd_jax.core.operators:{name}"))


def measured_by(operator: Plugin, image: Cube, seed: int) -> np.ndarray:
    from pltd_jax.recipes.inverse import simulated

    try:
        values = simulated(operator, image, np.uint32(seed))
    except Exception as error:  # a user's code can raise anything
        raise InputError(
            f"operator '{operator.name}' failed with {cause_of(error)}. It must be a "
            "differentiable JAX function from height x width x bands to one array."
        ) from error
    usable = values.ndim and values.size and np.isfinite(values).all()
    require(usable, f"operator '{operator.name}' must return an array of finite numbers.")
    return np.asarray(values)


def plain_inverse(measured: Measurement, shape: tuple[int, ...]) -> Cube:
    """With no prior: a picture is interpolated, and anything else solved by least squares."""
    from skimage.transform import resize

    if measured.operator.name not in PICTURES:
        return _least_squares(measured, shape)
    values, observed = (np.moveaxis(each, 2, 0) for each in (measured.values, measured.observed))
    require(observed.any(axis=(1, 2)).all(), "the sampling rate leaves a band with no measurement.")
    planes = [
        interpolate(band[..., None], seen) for band, seen in zip(values, observed, strict=True)
    ]
    picture = np.concatenate(planes, axis=2)
    factor = round(max(shape[:2]) / max(picture.shape[:2]))
    size = factor * picture.shape[0], factor * picture.shape[1]
    return resize(picture, size, order=3, mode="symmetric")[: shape[0], : shape[1]]


def _least_squares(measured: Measurement, shape: tuple[int, ...]) -> Cube:
    from pltd_jax.recipes.inverse import least_squares

    arrays = measured.values, measured.observed, np.uint32(measured.seed)
    return np.asarray(least_squares(measured.operator, shape, *arrays))
