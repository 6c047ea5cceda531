"""What the features add to `fast`: each backbone, against no tokens and against random ones.

    python -m experiments.backbones [--images=A.png,B.png]

The images are by default the middles of four of scikit-image's photographs, none of which served to
choose how the features are made. About 15 minutes on two CPU cores.
"""

from collections.abc import Iterator, Sequence

from skimage import data, transform

from experiments.harness import Setup, run
from pltd_jax.data.shapes import Image
from pltd_jax.sweep.records import Row

SIDE = 256
DAMAGE = {"random": [0.02, 0.1], "holes": [0.9]}
CONTROLS = {"no tokens": {"latent": ["low_rank"]}, "random tokens": {"random_tokens": [True]}}
LARGER = ("dinov2-base",)


def photographs() -> dict[str, Image]:
    def shrunk(picture: Image) -> Image:
        side = min(picture.shape[:2])
        top, left = ((size - side) // 2 for size in picture.shape[:2])
        return transform.resize(picture[top : top + side, left : left + side], (SIDE, SIDE))

    named = {name: getattr(data, name)() for name in ("coffee", "chelsea", "rocket")}
    named["motorcycle"] = data.stereo_motorcycle()[0]
    return {name: shrunk(picture) for name, picture in named.items()}


def measure(setup: Setup, others: Sequence[str] = LARGER) -> Iterator[Row]:
    images = setup.arrays() or photographs()
    variants = {name: (setup.backbone, settings) for name, settings in CONTROLS.items()}
    variants |= {name: (name, {}) for name in (setup.backbone, *others)}
    variants[f"{setup.backbone}, stride 8"] = setup.backbone, {"stride": [8]}
    for change, (backbone, settings) in variants.items():
        for pattern, rates in DAMAGE.items():
            rows = setup.sweep(
                images=images,
                patterns=[pattern],
                sampling_rates=rates,
                backbones=[backbone],
                # In holes too the fit must stand, where a trial might keep kriging instead.
                settings={"kriging": [False], **settings},
            )
            yield from ({"change": change, **row} for row in rows)


if __name__ == "__main__":
    run(measure, images="")
