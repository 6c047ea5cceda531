"""Three choices that the PLTD paper leaves open: the `paper` preset with each made otherwise.

    python -m experiments.paper_study --data_dir=DATA

To fit two CPU cores, g has half its widths and sees the middle 128x128 pixels. About 8 minutes.
"""

from collections.abc import Iterator

from experiments.harness import Setup, run
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row

SIDE, WIDTHS = 128, "96x48"
EACH = {
    "tokens as DINOv2 gives them": {"token_deviation": None},
    "L's channel vectors start at up to 1": {"mixing_bound": None},
    "the loss is a sum": {"data_term": "half_sum"},
}
ALL = {name: value for change in EACH.values() for name, value in change.items()}
CHANGES = {"none": {}, **EACH, "all three": ALL}


def measure(setup: Setup) -> Iterator[Row]:
    crops = {}
    for name, image in setup.arrays().items():
        top, left = (max(0, size - SIDE) // 2 for size in image.shape[:2])
        crop = image[top : top + SIDE, left : left + SIDE]
        crops[f"{name}_{'x'.join(map(str, crop.shape))}"] = crop
    for change, settings in CHANGES.items():
        axes = {name: [value] for name, value in {"widths": WIDTHS, **settings}.items()}
        rows = setup.sweep(images=crops, sampling_rates=[0.15], presets=["paper"], settings=axes)
        for row in rows:
            curve = WorkFolder(setup.workdir).record(row["job"])["curve"]
            peak = max(curve, key=lambda point: point["psnr"])
            yield {"change": change, **row, "peak_psnr": peak["psnr"], "peak_step": peak["step"]}


if __name__ == "__main__":
    run(measure, images="butterfly.png")
