"""What each part of `fast` and `best` adds: the preset without that part alone.

    python -m experiments.parts --data_dir=DATA

About 20 minutes on two CPU cores. Expect the patches to add 1.6 dB, the features 0.9, Muon 0.6, and
each other part under 0.1.
"""

from collections.abc import Iterator

from experiments.harness import Setup, run
from pltd_jax.sweep.records import Row

NO_FIT = "no fit and no features"  # the `gaussian` fill takes their place
FEATURES = {"no features": {"latent": "low_rank"}, "random tokens": {"random_tokens": True}}
CHANGES: dict[str, dict[str, dict[str, object]]] = {
    "fast": {
        "none": {},
        **FEATURES,
        "no patches": {"patch_rounds": 0},
        "no smooth factors": {"smoothness": None},
        "no edge prior": {"edge_weight": 0},
        "no band prior": {"band_weight": 0},
        "no finishing fills": {"fill_residual": False, "fill_share": 0},
        "Adam for Muon": {"optimizer": "adam"},
        NO_FIT: {"patch_rounds": 6},
    },
    "best": {"none": {}, **FEATURES, "no patches": {"patch_rounds": 0}, NO_FIT: {}},
}


def measure(setup: Setup) -> Iterator[Row]:
    for preset, changes in CHANGES.items():
        for change, settings in changes.items():
            axes = {name: [value] for name, value in settings.items()}
            method = "gaussian" if change == NO_FIT else "pltd"
            rows = setup.sweep(
                sampling_rates=[0.1], methods=[method], presets=[preset], settings=axes
            )
            yield from ({"change": change, **row} for row in rows)


if __name__ == "__main__":
    run(measure, images="peppers.png,house.png")
