"""Pre-trained low-rank tensor decomposition (Fu, Han, Huang, Zhao and Meng, arXiv 2609.12843)."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import pydantic

from feature_export import backbones
from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gap_shapes import FEW_GAPS, calls_for_kriging, clumping, company, share_missing
from pltd_jax.data.observation import Observation
from pltd_jax.methods.base import FeatureSettings
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import OPTIMIZERS


@dataclass(frozen=True, kw_only=True)
class Pltd(FeatureSettings, Descending):
    """`core.PLTD` explains the fields. The defaults leave out all that the paper does not have."""

    presets = ("paper", "fast")
    revision = 2

    latent: Literal["both", "low_rank", "features"] = "both"
    low_rank: Literal["block_term", "cp", "tucker", "slice_wise"] = "block_term"
    rank: Count | None = None
    terms: Count = 1
    smoothness: Weight | None = None
    transform: Literal["conv", "per_pixel", "conv_first", "conv_ends"] = "conv"
    widths: Annotated[tuple[Count, ...], pydantic.Field(min_length=1)]
    spectral_rank: Count | None = None
    centred: bool = False
    edge_weight: Weight | None = None
    edge_floor: Positive = 1e-4
    band_weight: Weight | None = None
    band_floor: Positive = 1e-5
    mixing_bound: Positive | None = None

    @classmethod
    def configure(cls, observation: Observation, preset: str) -> "Pltd":
        return paper(observation) if preset == "paper" else fast(observation, preset == "best")

    @classmethod
    def as_released(cls) -> type["Pltd"]:
        return FirstPltd

    def as_json(self) -> dict[str, Any]:
        """An unset bound goes unnamed, as in the stored results that must match it."""
        values = super().as_json()
        if self.mixing_bound is None:
            del values["mixing_bound"]
        return values

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"mixing_bound": self.mixing_bound}

    def features(self) -> FeatureSettings | None:
        return None if self.latent == "low_rank" else self

    def network(self, platform: str) -> Any:
        from pltd_jax.core import PLTD

        model = {name: value for name, value in vars(self).items() if name in PLTD.__annotations__}
        model["low_rank"] = None if self.latent == "features" else self.low_rank
        model["token_deviation"] = None  # the tokens come scaled
        return PLTD(**model, platform=platform)

    def rivals(self) -> list[Settings]:
        """Stronger priors. Weaker ones would lead early, and overfit later."""
        edge, band = self.edge_weight, self.band_weight
        return [
            {"edge_weight": edge and 4 * edge, "band_weight": band and factor * band}
            for factor in (1, 4)
        ]

    def floats_per_pixel(self, bands: int) -> int:
        maps = {"block_term": self.terms, "slice_wise": 384}.get(self.low_rank, 150)
        return (8 if self.transform == "conv" else 3) * sum(self.widths) + 12 * (bands + maps)

    def floats_for_ranks(self, observation: Observation) -> int:
        height, width, bands = observation.shape
        rank, spectra = (self.latent != "features") * (self.rank or 0), self.spectral_rank or 0
        terms = {"block_term": self.terms, "slice_wise": 384}.get(self.low_rank, 1)
        parameters = terms * rank * (height + width) + spectra * (bands + 9 * self.widths[-1])
        parameters += rank**3 * (self.low_rank == "tucker")
        maps = spectra + rank * (self.low_rank in ("cp", "tucker"))
        return 5 * parameters + 3 * height * width * maps


class FirstPltd(Pltd):
    """The presets of revision 1, with which the work that a release began is finished."""

    revision = 1
    first_patches = True

    @classmethod
    def configure(cls, observation: Observation, preset: str) -> "FirstPltd":
        first = {"data_term": "half_sum", "token_deviation": None, "mixing_bound": None}
        config = paper(observation).changed(first) if preset == "paper" else long_fit(observation)
        return cls(**vars(config))


def paper(observation: Observation) -> Pltd:
    """The published settings. The widths follow from the published parameter counts."""
    return Pltd(
        steps=4500 if observation.shape[2] > 4 else 1500,
        learning_rate=8e-4,
        weight_decay=1e-8,
        data_term="per_entry",  # against a sum, so small a decay would do nothing
        backbone="dinov3-vits16",
        guide_bands=rgb_bands(band_count(observation.data.shape)),
        # A guess at the size of DINOv3's tokens. With DINOv2's, seven times that, it overfits.
        token_deviation=0.35,
        mixing_bound=0.05,  # as the other factors start: one over the root of their length
        widths=(192, 96),
    )


def fast(observation: Observation, thorough: bool = False) -> Pltd:
    config = replace(
        long_fit(observation),
        fill="gaussian" if observation.times is None else "linear",
        checked=calls_for_kriging(observation) and not observation.noisy,
        scouted=observation.times is not None,
        least_gain=1.0 if 0 < share_missing(observation) < FEW_GAPS else Pltd.least_gain,
    )
    if config.checked:
        return config
    if observation.shape[2] > 4:
        return replace(config, patch_rounds=3)
    config = replace(config, fill_residual=False, fill_share=min(0.15, config.fill_share))
    if thorough:
        return config
    # With few bands, rounds of patches gain as much as more steps, and sooner.
    short = {"transform": "conv_first", "terms": 8, "steps": 120, "learning_rate": 0.015}
    return config.changed({**short, "patch_rounds": 6})


def long_fit(observation: Observation) -> Pltd:
    """A narrow g, smooth factors and two priors. docs/model.md explains each number."""
    height, width, bands = observation.shape
    # The better a gap's own pixel explains it, the less the priors have to.
    seen_beside = company(observation)
    need = min(1.0, 0.3 / max(seen_beside, 1e-6))
    few = min(1.0, 3 / bands)
    # Many bands explain a gap outright. Three never do, so their priors fade more slowly.
    prior = need ** (1.7 - 1.2 * few**2)
    # Deep in a hole nothing but the edge prior holds the fit.
    wide = min(10.0, max(1.0, clumping(observation) / 1.4) ** 2.5)
    channels = min(64, 8 * round(3 * few**-0.3))
    scattered_in_spectra = bands > 16 and observation.data.ndim == 3 and seen_beside > 0
    return Pltd(
        steps=300 if bands <= 4 else 500,
        optimizer=OPTIMIZERS["muon"],
        learning_rate=5e-3,
        schedule="trapezoid",
        beta2=0.99,
        clip=2.0,
        backbone=backbones.DEFAULT,
        fill="gaussian",
        guide_bands=rgb_bands(band_count(observation.data.shape)),
        token_deviation=0.3,
        rank=min(height, width, 96),
        terms=4,
        smoothness=min(1.5, max(1.0, 1.8 * need**0.25)),
        transform="conv_first" if scattered_in_spectra else "conv_ends",
        widths=(channels,) * 3,
        spectral_rank=16 if bands > 16 else None,
        centred=True,
        edge_weight=1e-3 * few**0.8 * prior * wide,
        edge_floor=1e-4 * few * wide**1.5,
        band_weight=7e-4 * prior,
        band_floor=3e-5 * few,
        fill_residual=True,
        # The two err differently, and the denser the samples, the more the linear one is worth.
        fill_share=min(0.55, 0.05 + seen_beside / (bands - 1)) if seen_beside else 0.0,
        patch_rounds=2,
    )
