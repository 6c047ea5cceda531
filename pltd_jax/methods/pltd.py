"""Pre-trained low-rank tensor decomposition (Fu, Han, Huang, Zhao and Meng, arXiv 2609.12843)."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import pydantic

from feature_export import backbones
from pltd_jax import presets
from pltd_jax.data.survey import Survey
from pltd_jax.methods.base import FeatureSettings
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import OPTIMIZERS


@dataclass(frozen=True, kw_only=True)
class Pltd(FeatureSettings, Descending):
    """`core.PLTD` explains the fields. The defaults leave out all that the paper does not have."""

    presets = ("paper", "fast")
    revision = 2
    inverts = True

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
    def configure(cls, survey: Survey, preset: str) -> "Pltd":
        return paper(survey) if preset == "paper" else fast(survey, short=preset == "fast")

    def after_kriging(self, survey: Survey) -> "Pltd":
        return replace(long_fit(survey), kriging=True)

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

    def floats_for_ranks(self, survey: Survey) -> int:
        height, width, bands = survey.shape
        rank, spectra = (self.latent != "features") * (self.rank or 0), self.spectral_rank or 0
        terms = {"block_term": self.terms, "slice_wise": 384}.get(self.low_rank, 1)
        parameters = terms * rank * (height + width) + spectra * (bands + 9 * self.widths[-1])
        parameters += rank**3 * (self.low_rank == "tucker")
        maps = spectra + rank * (self.low_rank in ("cp", "tucker"))
        return 5 * parameters + 3 * height * width * maps


def paper(survey: Survey) -> Pltd:
    """The published settings. The widths follow from the published parameter counts."""
    return Pltd(
        steps=4500 if survey.shape[2] > 4 else 1500,
        learning_rate=8e-4,
        average=0.99 if survey.shape[2] > 4 else None,  # a cube's last steps swing by 4 dB
        weight_decay=1e-8,
        data_term="per_entry",  # against a sum, so small a decay would do nothing
        backbone="dinov3-vits16",
        guide_bands=survey.guide_bands,
        # A guess at the size of DINOv3's tokens. With DINOv2's, seven times that, it overfits.
        token_deviation=0.35,
        mixing_bound=0.05,  # as the other factors start: one over the root of their length
        widths=(192, 96),
    )


def fast(survey: Survey, short: bool) -> Pltd:
    config = long_fit(survey)
    if survey.operator:
        return config.changed(presets.through_an_operator(vars(config), survey.variance))
    return config.changed(presets.for_scattered_gaps(vars(config), survey.bands, short))


def long_fit(survey: Survey) -> Pltd:
    numbers = presets.long_fit(survey.shape, survey.beside, survey.clumping)
    if survey.bands > 16 and len(survey.data_shape) == 3 and survey.beside > 0:
        numbers["transform"] = "conv_first"
    return Pltd(
        **{name: Pltd.parse(name, value) for name, value in numbers.items()},
        optimizer=OPTIMIZERS["muon"],
        schedule="trapezoid",
        backbone=backbones.DEFAULT,
        fill="linear" if survey.dates else "gaussian",
        guide_bands=survey.guide_bands,
    )
