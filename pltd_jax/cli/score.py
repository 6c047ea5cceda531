"""usage: pltd score REFERENCE RESULT

Prints PSNR (the mean over bands), SSIM (11x11 Gaussian window) and the spectral angle.
"""

from pathlib import Path

from absl import flags

from pltd_jax.cli import shared_flags
from pltd_jax.cli.parsing import say
from pltd_jax.data.gaps import holds_data
from pltd_jax.data.metrics import default_peak, score, shown_peak
from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats

FLAGS = [shared_flags.PEAK, *shared_flags.SELECTION]


def run(values: flags.FlagValues, paths: list[Path]) -> int:
    if len(paths) != 2:
        raise InputError("give two files: pltd score REFERENCE RESULT.")
    reference, result = (formats.read(path, shared_flags.selection(values)) for path in paths)
    clean, restored = whole(reference.data), whole(result.data)
    if {clean.ndim, restored.ndim} == {3, 4}:  # a series of one band, saved with and without it
        clean, restored = (x[:, :, 0] if x.shape[2:-1] == (1,) else x for x in (clean, restored))
    valid = holds_data(clean, () if reference.nodata is None else (reference.nodata,))
    print(score(clean, restored, peak=values.peak, where=valid))
    usual, own = default_peak(clean[valid]), shown_peak(clean[valid])
    if values.peak is None and usual > 2 * own:
        say(f"that is for a peak of {usual:g}, which flatters values up to {own:g}; give --peak.")
    return 0
