"""How each backbone wants its pixels scaled."""

import json
import math
import re
from pathlib import Path
from typing import Any

# The means and deviations of red, green and blue, for pixels from 0 to 1
Statistics = tuple[tuple[float, ...], tuple[float, ...]]
WEB = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SATELLITE = ((0.430, 0.411, 0.296), (0.213, 0.156, 0.143))
PROCESSOR = "preprocessor_config.json"


def statistics(name: str, folder: Path, published: bool, timm: dict[str, Any]) -> Statistics:
    """Raises ValueError if the folder states some that cannot be used.

    `timm` is the `pretrained_cfg` of a config in that library's layout.
    """
    if timm.keys() >= {"mean", "std"}:
        return _as_processed({"image_mean": timm["mean"], "image_std": timm["std"]})
    names = [Path(name).name]
    if folder.parent.name == "snapshots":  # Hugging Face's models--OWNER--NAME/snapshots/HASH
        names.append(folder.parents[1].name)
    # The name goes first: satellite weights are suspected to ship with the web constants.
    if any(re.search(r"sat493m|[-_]sat$", each) for each in names):
        return SATELLITE
    if published or not (folder / PROCESSOR).exists():
        return WEB
    stated = dict(json.loads((folder / PROCESSOR).read_bytes()))
    return _as_processed({key: value for key, value in stated.items() if value is not None})


def _as_processed(stated: dict[str, Any]) -> Statistics:
    """An image processor takes pixels from 0 to 255, rescales them, and then normalizes them."""
    if not stated.get("do_normalize", True):
        stated = stated | {"image_mean": 0.0, "image_std": 1.0}
    mean, deviation = _per_band(stated, "image_mean"), _per_band(stated, "image_std")
    gain = 255 * (stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1)
    if not all(0 < each < math.inf for each in (gain, *deviation)):
        raise ValueError("image_std and rescale_factor must be above 0")
    if math.isclose(gain, 1):
        return mean, deviation  # untouched, since their digits enter the cache's key
    return tuple(each / gain for each in mean), tuple(each / gain for each in deviation)


def _per_band(stated: dict[str, Any], key: str) -> tuple[float, ...]:
    value: Any = stated.get(key)
    values = tuple(value) if isinstance(value, list) else (value,) * 3
    numbers = all(isinstance(each, int | float) and math.isfinite(each) for each in values)
    if not numbers or len(values) not in (1, 3):
        raise ValueError(f"{key} must be one number or three")
    return values
