"""A method is a frozen dataclass: its fields are its settings, with those of its other stages."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import pydantic

from feature_export.backbones import canonical_name
from pltd_jax.data.colour import band_count
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.data.survey import Survey
from pltd_jax.errors import require
from pltd_jax.methods.config import Config, Count, Positive, Settings, Weight
from pltd_jax.plugins import is_plugin, load_plugin

if TYPE_CHECKING:
    from pltd_jax.core import Problem, Solver


@dataclass(frozen=True, kw_only=True)
class FeatureSettings(Config):
    """Of the stage before a fit: tokens of a three-band picture of a coarse fill."""

    backbone: Any = None  # a canonical name, or a Plugin
    fill: Literal["linear", "gaussian"] = "linear"
    guide_bands: tuple[Count, Count, Count] = (1, 1, 1)  # red, green and blue, counted from 1
    stride: Count = 16  # pixels per token
    token_deviation: Weight | None = None  # centre the tokens and scale them to this
    random_tokens: bool = False  # noise in their place, to see what the backbone adds

    @classmethod
    def parse(cls, name: str, value: object) -> Any:
        if name != "backbone":
            return super().parse(name, value)
        require(value != "", "the backbone's name is empty.")
        if is_plugin(value) and not (isinstance(value, str) and Path(value).is_dir()):
            return load_plugin("backbone", value, "filled, observed")
        return canonical_name(str(value))


@dataclass(frozen=True, kw_only=True)
class FinishSettings(Config):
    """Of the stages after a fit, and of the tuning of them all."""

    fill_residual: bool = False  # spread what the fit missed at observed entries into the gaps
    fill_share: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.0  # of `gaussian` in the result
    patch_rounds: Annotated[int, pydantic.Field(ge=0, le=100)] = 0  # if tuned, at most
    kriging: bool = False  # start with it, and add what held-out entries show to gain
    least_gain: Weight = 0.003  # for that, as a share of their squared error
    error_bars: bool = False  # learn each entry's standard error on held-out entries
    tuned: bool = False  # on held-out entries, which also give an estimate of the error
    time_budget: Positive | None = None  # seconds for that; None: as long as it gains


@dataclass(frozen=True, kw_only=True)
class Method(FinishSettings):
    # Besides `best`. A method that lacks the one asked for takes its first: its authors' settings.
    presets: ClassVar[tuple[str, ...]] = ("paper",)
    # Raise it with any change to what a preset computes. It keeps old and new results apart.
    revision: ClassVar[int] = 1
    inverts: ClassVar[bool] = False  # it can work on what an operator has measured

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        """The preset's settings for such data."""
        return cls()

    @property
    def kriged(self) -> bool:
        """Whether its recipe starts with kriging."""
        return self.kriging

    def after_kriging(self, survey: Survey) -> Self:
        """The preset's settings for a fit on top of kriging."""
        return replace(self, kriging=True)

    def check(self, survey: Survey) -> None:
        """Raises InputError if the settings do not suit the data."""
        if survey.operator:
            require(
                self.inverts, "only pltd, linear and your own methods work through an operator."
            )
            for name in "tuned", "kriging", "error_bars", "fill_share", "patch_rounds":
                cause = "the preset best" if name == "tuned" else name
                require(not getattr(self, name), f"{cause} is for gaps, and not for an operator.")
        if isinstance(self, FeatureSettings):
            asked, bands = self.guide_bands, band_count(survey.data_shape)
            require(max(asked) <= bands, f"guide_bands is {asked}, but there are {bands} bands.")

    def features(self) -> FeatureSettings | None:
        """The settings of the tokens that the fit needs, if any."""
        return self if isinstance(self, FeatureSettings) and self.backbone else None

    def alone(self) -> Self:
        """Without the other stages' settings, so that those tell no two fits or fills apart."""
        return self.without(FinishSettings, FeatureSettings)

    def fingerprints(self) -> list[str]:
        """Of the user's own code in it."""
        parts = (getattr(self, name, None) for name in ("plugin", "backbone", "optimizer"))
        return list(filter(None, (getattr(part, "fingerprint", "") for part in parts)))

    def resolved(self) -> dict[str, Any]:
        """Every value that a run uses."""
        return self.as_json()

    def floats_per_pixel(self, bands: int) -> int:
        """Roughly the working memory of one fit."""
        return 16 * bands

    def floats_for_ranks(self, survey: Survey) -> int:
        """Likewise, of all that grows with its ranks. It counts only where it is the larger."""
        return 0


class Fill(Method):
    """Computes its answer at once."""

    presets = ("fast",)

    def fill(self, observation: Observation) -> Cube:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Iterative(Method):
    """Runs in the compiled loop, and so has batches, devices and checkpoints."""

    steps: Count

    def solver(self, platform: str) -> "Solver":
        """The floats are traced here, so they cannot steer Python's control flow."""
        raise NotImplementedError

    def extra(self, observation: Observation, seed: int) -> Any:
        """Arrays that the solver finds in `Problem.extra`."""

    def traced_extra(self, problem: "Problem", shape: tuple[int, ...], key: Any) -> Any:
        """Likewise in JAX, from a merged problem whose values had this shape."""

    def parameters(self, params: Any) -> Any:
        """The part of the solver's `params` that counts as the model's parameters."""
        return params

    def rivals(self) -> list[Settings]:
        """The changes that `best` tries."""
        return []
