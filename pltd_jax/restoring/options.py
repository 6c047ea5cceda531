"""All that a user can say about repairing a file, named as the command's flags are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pltd_jax.io.inputs.options import Reading
from pltd_jax.recipes.choices import AUTO, SHARED_SETTINGS, Choices
from pltd_jax.recipes.choose import check
from pltd_jax.restoring.tiles import check_tile_size


@dataclass(frozen=True, eq=False)
class Options(Reading):
    # The fit
    method: object = AUTO
    preset: str | None = None
    backbone: object = None
    steps: int | None = None
    optimizer: object = None
    learning_rate: float | None = None
    time_budget: float | None = None
    settings: Mapping[str, object] | None = None
    denoise: bool = False
    suspect: str = "keep"
    seed: int = 0
    tile_size: int | None = None
    batch_size: int | None = None
    scheduler: Any = None  # the address of a Dask scheduler, or a Client
    cache_dir: str | Path | None = None
    progress: bool = False
    # What is written beside the output
    preview: bool = False
    uncertainty: bool = False
    filled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self.choices)
        check_tile_size(self.tile_size)

    @cached_property
    def choices(self) -> Choices:
        settings = {name: getattr(self, name) for name in SHARED_SETTINGS} | {
            **(self.settings or {})
        }
        wishes = self.denoise, self.uncertainty, self.suspect
        return Choices(self.method, self.preset, settings, self.seed, self.tile_size, *wishes)
