"""What the user asked for."""

from dataclasses import dataclass, field

from pltd_jax.methods.config import Settings

AUTO = "auto"
SUSPECT = "keep", "fill", "trust"  # what becomes of entries that the other dates contradict
# These have flags of their own. None stands for the preset's value.
SHARED_SETTINGS = ("backbone", "steps", "optimizer", "learning_rate", "guide_bands", "time_budget")


@dataclass(frozen=True)
class Choices:
    method: object = AUTO  # a name, or a user's own code
    preset: str | None = None
    settings: Settings = field(default_factory=dict)
    seed: int = 0
    tile_size: int | None = None
    denoise: bool = False
    uncertainty: bool = False
    suspect: str = "keep"

    @property
    def given(self) -> Settings:
        return {k: v for k, v in self.settings.items() if v is not None or k not in SHARED_SETTINGS}
