"""usage: pltd demo [--output=pltd-demo.png]

Removes 90 % of the entries of a photograph (NASA's portrait of Eileen Collins, public domain, as
scikit-image ships it), recovers them, and prints the scores.
"""

import time
from pathlib import Path

import numpy as np
from absl import flags

from feature_export.atomic import drafted
from pltd_jax.api import restore
from pltd_jax.cli import shared_flags
from pltd_jax.cli.parsing import say
from pltd_jax.cli.shared_flags import INTEGER, STRING, Flag
from pltd_jax.data.metrics import score
from pltd_jax.data.patterns import draw_mask
from pltd_jax.errors import InputError
from pltd_jax.io.outputs import check_destination
from pltd_jax.io.preview import encode_png, side_by_side
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import check

FLAGS: list[Flag] = [
    (STRING, "output", "pltd-demo.png", "Observed, restored and original, as PNG."),
    (STRING, "preset", "fast", "As in pltd restore."),
    (STRING, "backbone", None, "As in pltd restore."),
    (INTEGER, "steps", None, "As in pltd restore."),
    (INTEGER, "seed", 0, "Of the mask and the fit."),
]


def run(values: flags.FlagValues, paths: list[Path]) -> int:
    shared_flags.refuse_stray(paths)
    settings = {"backbone": values.backbone, "steps": values.steps}
    check(Choices("pltd", values.preset, settings, values.seed))
    output = Path(values.output).expanduser()
    if output.suffix.lower() != ".png":
        raise InputError(f"the demo writes a PNG, so {output} must end in .png.")
    check_destination(output)
    from skimage import data, transform

    original = transform.downscale_local_mean(data.astronaut(), (2, 2, 1)).round().astype(np.uint8)
    observed = draw_mask("random", original.shape, 0.1, values.seed)
    damaged = original * observed
    for method in ("linear", "gaussian", "pltd"):
        started = time.perf_counter()
        result = restore(
            damaged,
            observed,
            method=method,
            preset=values.preset if method == "pltd" else None,
            settings=settings,
            seed=values.seed,
            cache_dir=values.cache_dir,
            progress=method == "pltd",
        )
        if result.image is None:
            say("pltd: the fit diverged.")
            return 1
        label = f"{method} ({result.backbone})" if result.backbone else method
        print(f"{label:20} {score(original, result.image)}, {time.perf_counter() - started:.0f} s")
        restored = result.image
    with drafted(output) as draft:
        draft.write_bytes(encode_png(side_by_side([damaged, restored, original])))
    print(f"observed, restored and original: {output}")
    return 0
