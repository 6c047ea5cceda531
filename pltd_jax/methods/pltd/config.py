"""PLTD's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from feature_export.backbones import canonical_name
from pltd_jax.config import Count, DescentConfig, Positive, Weight
from pltd_jax.errors import InputError


@dataclass(frozen=True, kw_only=True)
class PltdConfig(DescentConfig):
    """X = g(L + S), the paper's Eq. 4. The defaults leave out all that the paper does not have."""

    latent: Literal["both", "low_rank", "features"] = "both"

    # S: tokens of a three-band picture of a coarse fill
    backbone: str
    fill: Literal["linear", "gaussian"] = "linear"
    guide_bands: tuple[Count, Count, Count]  # red, green and blue, counted from 1
    stride: Count = 16  # pixels per token
    token_deviation: Weight | None = None  # centre the tokens and scale them to this
    random_tokens: bool = False  # noise in their place, to see what the backbone adds

    # L
    low_rank: Literal["block_term", "cp", "tucker", "slice_wise"] = "block_term"
    rank: Count | None = None  # None: the structure's default
    terms: Count = 1  # of block_term
    smoothness: Weight | None = None  # train the factors as DCT coefficients that fall off so fast

    # g
    # Which layers are 3x3 convolutions: all, none, the first, or the first and the last.
    transform: Literal["conv", "per_pixel", "conv_first", "conv_ends"] = "conv"
    widths: Annotated[tuple[Count, ...], pydantic.Field(min_length=1)]  # of the hidden layers
    spectral_rank: Count | None = None  # g ends in so many channels, which map linearly to bands
    centred: bool = False  # add the observed band means to g's output

    # Priors on X
    edge_weight: Weight | None = None
    edge_floor: Positive = 1e-4
    band_weight: Weight | None = None
    band_floor: Positive = 1e-5

    # After the fit
    fill_residual: bool = False  # spread what the fit missed at observed entries into the gaps
    fill_share: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.0  # of `gaussian` in the result
    patch_rounds: Annotated[int, pydantic.Field(ge=0)] = 0  # see `patches/`; if tuned, at most

    # Tune all this on held-out entries, and estimate the error: see `best/`.
    tuned: bool = False
    time_budget: Positive | None = None  # seconds for that; None: as long as it gains

    @classmethod
    def parse(cls, name: str, value: object) -> Any:
        if name == "backbone" and isinstance(value, str | Path):
            if not str(value):
                raise InputError("the backbone's name is empty.")
            return canonical_name(str(value))
        return super().parse(name, value)

    @property
    def kernel_sizes(self) -> tuple[int, ...]:
        inner = len(self.widths) - 1
        return {
            "conv": (3, *[3] * inner, 3),
            "per_pixel": (1, *[1] * inner, 1),
            "conv_first": (3, *[1] * inner, 1),
            "conv_ends": (3, *[1] * inner, 3),
        }[self.transform]
