"""The PLTD paper's Fig. 10, with DETR for YOLOv11: are a clean image's objects still detected?

    python -m experiments.detection [--images=A.png,B.png]

The images are 8-bit colour, and by default three of scikit-image's photographs at half size.
About 4 minutes on two CPU cores, and a download of 170 MB. Expect fast to keep all five objects,
and the linear fill one at most.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from skimage import data, transform

from experiments.harness import Setup, run
from pltd_jax.io.preview import Picture
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row

SURE, DETECTED = 0.9, 0.5  # confidences: of an object in the clean image, and of any detection
LEAST_OVERLAP = 0.5


class Detection(NamedTuple):
    label: str
    confidence: float
    box: Sequence[float]  # left, top, right, bottom


def same_object(one: Detection, other: Detection) -> bool:
    """By the label, and by the boxes' intersection over their union."""
    corners = np.reshape([one.box, other.box], (2, 2, 2))
    shared = math.prod((corners[:, 1].min(axis=0) - corners[:, 0].max(axis=0)).clip(0))
    union = (corners[:, 1] - corners[:, 0]).prod(axis=1).sum() - shared
    return one.label == other.label and shared >= LEAST_OVERLAP * union


def agreement(clean: Sequence[Detection], restored: Sequence[Detection]) -> Row:
    def confidence(wanted: Detection, among: Sequence[Detection]) -> float:
        return max((each.confidence for each in among if same_object(wanted, each)), default=0)

    kept = [confidence(each, restored) for each in clean if each.confidence >= SURE]
    claimed = (each for each in restored if each.confidence >= DETECTED)
    return {
        "objects": len(kept),
        "found": sum(each >= DETECTED for each in kept),
        "confidence": statistics.fmean(kept) if kept else None,
        "invented": sum(confidence(each, clean) < DETECTED for each in claimed),
    }


def photographs() -> dict[str, Picture]:
    halved = {
        name: transform.downscale_local_mean(getattr(data, name)()[:, :450], (2, 2, 1))
        for name in ("astronaut", "coffee", "chelsea")
    }
    return {name: image.round().astype(np.uint8) for name, image in halved.items()}


def measure(setup: Setup, detect: Callable[[Picture], list[Detection]]) -> Iterator[Row]:
    images = setup.arrays() or photographs()
    clean = {name: detect(image) for name, image in images.items()}
    for row in setup.sweep(
        images=images,
        sampling_rates=[0.05, 0.1],
        methods=["linear", "gaussian", "pltd"],
        settings={"latent": ["both", "low_rank"]},
    ):
        restored = WorkFolder(setup.workdir).arrays(row["job"])["restored"]
        yield row | agreement(clean[row["image"]], detect(restored))


if __name__ == "__main__":
    from experiments.detr import Detr

    run(lambda setup: measure(setup, Detr("facebook/detr-resnet-50")), images="")
