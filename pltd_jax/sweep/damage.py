"""What a sweep does to its clean images: an operator, then noise, then a mask."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from feature_export.cache import digest
from pltd_jax.data.measurement import Measurement
from pltd_jax.data.metrics import default_peak
from pltd_jax.data.observation import Observation
from pltd_jax.data.patterns import draw_mask, find_pattern
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import ImageMask
from pltd_jax.errors import require
from pltd_jax.plugins import Plugin
from pltd_jax.restoring.pilot import observation_of
from pltd_jax.sweep.grid import Case, Grid
from pltd_jax.sweep.images import Images
from pltd_jax.sweep.operators import find_operator, measured_by, plain_inverse


class Damage:
    def __init__(self, grid: Grid, images: Images) -> None:
        self._grid, self._images = grid, images
        self._patterns = _by_name("patterns", map(find_pattern, grid.patterns))
        self._operators = _by_name("operators", map(find_operator, grid.operators))
        clashes = self._patterns.keys() & images.masks if grid.sampling_rates else ()
        require(
            not clashes,
            f"a mask and a pattern are both called {', '.join(clashes)}; rename the mask.",
        )
        self.observation = functools.lru_cache(maxsize=4)(self._observe)

    def fingerprints(self, case: Case) -> list[str]:
        """Of the user's own code in it."""
        plugins = self._patterns.get(case.pattern), self._operators[case.operator]
        return [each.fingerprint for each in plugins if each and each.fingerprint]

    def as_first_released(self, case: Case) -> Observation | None:
        """None if the earlier formats could not do this damage, or dropped a part of it."""
        truth = self._images.truth(case.image)
        if case.operator or case.noise or truth.times or truth.references:
            return None
        return Observation.of(truth.image, self._mask(case, truth.image.shape) & truth.valid)

    def _observe(self, case: Case) -> Observation:
        truth = self._images.truth(case.image)
        image, peak = truth.image, self._grid.peak or default_peak(truth.image)
        if operator := self._operators[case.operator]:
            return self._through(operator, case, peak)
        known = self._mask(case, image.shape) & truth.valid
        cause = f"{case.pattern} at rate {case.sampling_rate:g} leaves no entry of '{case.image}'"
        require(known.any(), f"{cause} observed.")
        if case.noise:
            image = (image + peak * _noise(case, image)).astype(np.float32)
        given: Any = {"noisy": case.noise > 0, "times": truth.times, "references": truth.references}
        return observation_of(Scene(image, known, **given), tuple(map(slice, image.shape)))

    def _through(self, operator: Plugin, case: Case, peak: float) -> Observation:
        """The plain inverse stands in for the image, so it gives the scale and the features."""
        truth, seed = self._images.truth(case.image), case.random_seed
        require(truth.valid.all(), f"an operator needs all of '{case.image}', which has gaps.")
        require(not truth.references, "a fit through an operator has no use for a reference.")
        cube = (truth.image / peak).astype(np.float32).reshape(*truth.image.shape[:2], -1)
        values = measured_by(operator, cube, seed)
        observed = self._mask(case, values.shape)
        require(observed.any(), f"rate {case.sampling_rate:g} leaves no entry measured.")
        values = np.where(observed, values + _noise(case, values), 0).astype(values.dtype)
        origin = digest(truth.digest, observed, peak, *case, operator.fingerprint)
        measured = Measurement(operator, values, observed, peak, case.noise, seed, origin)
        plain = (peak * plain_inverse(measured, cube.shape)).reshape(truth.image.shape)
        return Observation(plain.astype(np.float32), truth.valid, noisy=True, measured=measured)

    def _mask(self, case: Case, shape: tuple[int, ...]) -> ImageMask:
        if case.pattern in self._images.masks:
            given = self._images.mask(case.image, case.pattern)
            suits = np.atleast_3d(given).shape[:2] == shape[:2] and given.size == np.prod(shape)
            require(suits, f"mask '{case.pattern}' does not suit what '{case.operator}' measures.")
            return given.reshape(shape)
        if case.sampling_rate == 1:
            return np.ones(shape, bool)
        cause = f"'{case.operator}' measures a vector, so its pattern must be random."
        require(len(shape) > 1 or case.pattern == "random", cause)
        dated = case.pattern == "clouds" and self._images.truth(case.image).times
        frames = (*shape[:2], 1, shape[2]) if dated and len(shape) == 3 else shape
        pattern = self._patterns[case.pattern]
        return draw_mask(pattern, frames, case.sampling_rate, case.random_seed).reshape(shape)


def _noise(case: Case, like: np.ndarray) -> np.ndarray:
    """Gaussian. Of complex values, each part has half of the variance."""
    real, imaginary = np.random.default_rng([case.random_seed, 1]).standard_normal((2, *like.shape))
    return case.noise * ((real + 1j * imaginary) / 2**0.5 if np.iscomplexobj(like) else real)


def _by_name(kind: str, plugins: Iterable[Plugin | None]) -> dict[Any, Any]:
    distinct = dict.fromkeys(plugins)
    named = {each and each.name: each for each in distinct}
    require(len(named) == len(distinct), f"two {kind} have one name; rename one.")
    return named
