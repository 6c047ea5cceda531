"""The one place where a route is decided. It needs no JAX, and sees the survey alone."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from pltd_jax.data.survey import Survey
from pltd_jax.errors import require, require_known
from pltd_jax.methods import PRESETS, find_method
from pltd_jax.methods.base import FeatureSettings, Fill, Iterative, Method
from pltd_jax.methods.fills import Gaussian, Kriging
from pltd_jax.methods.linear import Linear
from pltd_jax.presets import LEAST_DATES, MOST_SCATTERED
from pltd_jax.recipes.choices import AUTO, SHARED_SETTINGS, SUSPECT, Choices
from pltd_jax.recipes.features import Features
from pltd_jax.recipes.fills import Filling, Residual
from pltd_jax.recipes.fit import FittedOnce, Fitting, Race
from pltd_jax.recipes.kriging import Krige
from pltd_jax.recipes.patches import Patches, side_for
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.recipes.series import AcrossDates, Screening
from pltd_jax.recipes.specks import Specks
from pltd_jax.recipes.stage import Stage
from pltd_jax.recipes.weighing import Blend, KeepIfBetter

MOST_TUNED_ROUNDS = 6  # of patches
LARGE = 2**22  # entries; beyond them, the few percent that patches gain are not worth the wait
KRIGING_SETTINGS = {"patch_rounds", "least_gain", "error_bars"}  # any other asks for PLTD


def choose(survey: Survey, choices: Choices) -> Recipe:
    name, preset, defaults, config = configured(survey, choices)
    config.check(survey)
    error_bars = config.tuned or config.error_bars or choices.uncertainty
    stages = tuple(_stages(survey, config, error_bars))
    unread = _unread(survey, config) | set(SHARED_SETTINGS).difference(config.names())
    ignored = tuple(setting for setting in choices.given if setting in unread)
    search = survey.dates >= LEAST_DATES and config.kriged and choices.suspect != "trust"
    why = (
        "a cloud mask misses some haze and shadow"
        if search
        else "light entries are not learned from"
    )
    screening = (
        Screening(search, choices.suspect == "fill", reason=why)
        if search or survey.weighted
        else None
    )
    ignored += ("suspect",) * (choices.suspect == "fill" and not screening)
    return Recipe(name, preset, stages, error_bars, screening, config, defaults, survey, ignored)


def configured(survey: Survey, choices: Choices) -> tuple[str, str, Method, Method]:
    """The names of the method and the preset, the preset's settings, and those as changed."""
    why_kriging, given = _why_kriging(survey), choices.given
    needs_best = survey.noisy or "time_budget" in given or (choices.uncertainty and not why_kriging)
    preset, method = choices.preset or ("best" if needs_best else "fast"), choices.method
    require_known("preset", preset, PRESETS)
    automatic = isinstance(method, str) and method == AUTO
    if automatic:
        method = (
            "kriging"
            if why_kriging and preset == "fast" and set(given) <= KRIGING_SETTINGS
            else "pltd"
        )
    name, kind = find_method(method)
    preset = preset if preset in (*kind.presets, "best") else kind.presets[0]

    defaults = kind.configure(survey, preset)
    if why_kriging and name == "pltd" and preset != "paper":
        defaults = defaults.after_kriging(survey)
    if defaults.kriging and (automatic or name == "pltd"):
        # Where other dates or lone pixels' own surroundings decide, patches gain under 1 %.
        settled = name == "kriging" and (survey.specks or survey.dates >= LEAST_DATES)
        worth_it = survey.entries <= LARGE and not settled
        defaults = replace(defaults, patch_rounds=2 * worth_it)
    if preset == "best":
        defaults = replace(defaults, tuned=True, patch_rounds=MOST_TUNED_ROUNDS)
    known = {
        key: value
        for key, value in given.items()
        if key in kind.names() or key not in SHARED_SETTINGS
    }
    return name, preset, defaults, defaults.changed(known)


def _why_kriging(survey: Survey) -> str:
    """Empty for scattered gaps in one image, which are PLTD's own ground, and for noise."""
    reasons = {
        "other dates show what the gaps hide": survey.dates > 0,
        "the reference shows what the gaps hide": survey.reference,
        "the gaps are few, so their surroundings decide": survey.few,
        "the gaps are areas, which lack all bands": survey.areas,
    }
    return "" if survey.noisy else next((why for why, holds in reasons.items() if holds), "")


def _stages(survey: Survey, config: Method, error_bars: bool) -> Iterator[Stage]:
    """The table: each `if` is a row."""
    if survey.specks and isinstance(config, Kriging) and not (config.tuned or config.patch_rounds):
        yield Specks(error_bars, reason=_why_kriging(survey))
        return
    kriged, budget = config.kriged, config.time_budget or math.inf
    own = tuple(_own_stages(survey, config, budget))
    if own and kriged and not config.tuned:
        own = (FittedOnce(own, survey.tiled, reason="the trial's fit serves the whole image too"),)
    if own and config.fill_residual and not survey.noisy:
        own += (Residual(reason="what the fit misses at observed entries carries into the gaps"),)
    smooth = (Filling(Gaussian()),)
    if kriged:
        fixed = survey.share > MOST_SCATTERED and not survey.areas
        yield Krige(
            error_bars,
            survey.tiled and not config.tuned,
            fixed,
            survey.clear_frames * (survey.tiled and not config.tuned),
            reason=_why_kriging(survey) or "it was asked for",
        )
    if kriged and own:
        yield KeepIfBetter(
            (own,),
            "fit_share",
            config.least_gain,
            1,
            0.3,
            reason="on top of kriging, a fit gains on some data only",
        )
    if not kriged:
        yield from own
    why = "the smooth fill errs differently from the fit"
    if not kriged and config.tuned:
        yield KeepIfBetter((smooth,), "fill_share", usual_weight=config.fill_share, reason=why)
    if not kriged and not config.tuned and config.fill_share:
        yield Blend((smooth,), (config.fill_share,), reason=why)

    rounds, usual = config.patch_rounds, Patches(1, side_for(survey))
    why = "similar patches of the image restore its detail"
    if rounds and config.tuned:
        kinds = (
            Patches(1, side_for(survey, 0.75), True),
            usual,
            Patches(1, side_for(survey, 1.3), True),
        )
        branches = tuple((kind,) for kind in dict.fromkeys(kinds))
        # The first rounds nearly always gain, though few held-out entries may fail to show it.
        yield KeepIfBetter(
            branches, "rounds", least_lead=-2, rounds=rounds, budget=budget, reason=why
        )
    if rounds and not config.tuned and kriged:
        yield KeepIfBetter(((usual,),), "rounds", config.least_gain, rounds=rounds, reason=why)
    if rounds and not config.tuned and not kriged:
        yield replace(usual, rounds=rounds, reason=why)
    if survey.dates and not isinstance(config, Linear):
        yield AcrossDates(reason="a date with few clear pixels or none comes from the others")


def _own_stages(survey: Survey, config: Method, budget: float) -> Iterator[Stage]:
    """Those of the method. Each gets its own settings alone, so fits share a program."""
    if isinstance(config, Kriging):
        return
    if features := config.features():
        yield Features(
            features.only(FeatureSettings), reason="a vision model's tokens guide the fit"
        )
    if isinstance(config, Fill):
        yield Filling(config.alone(), reason="it was asked for")
    elif config.tuned:
        yield Race(
            cast(Iterative, config.alone()), budget, reason="held-out entries pick its settings"
        )
    else:
        yield Fitting(
            (cast(Iterative, config.alone()),), reason="a model is fitted to the observed entries"
        )


def _unread(survey: Survey, config: Method) -> set[str]:
    """The method's settings that none of the stages above reads."""
    alone, kriged = isinstance(config, Kriging), config.kriged
    unread = {
        "kriging": alone,
        "fill_share": kriged,
        "fill_residual": alone or survey.noisy,
        "least_gain": not kriged or (alone and (config.tuned or not config.patch_rounds)),
        **dict.fromkeys(FeatureSettings.names(), not config.features()),
    }
    return {name for name, is_unread in unread.items() if is_unread}


def check(choices: Choices, seeds: Iterable[int] = ()) -> None:
    """All the checks that need no data."""
    require_known("value of suspect", choices.suspect, SUSPECT)
    for seed in choices.seed, *seeds:
        usable = isinstance(seed, int | np.integer) and 0 <= seed < 2**32
        require(usable, f"the seed must be a whole number from 0 to 2^32 - 1, not {seed}.")
    if (steps := choices.given.get("steps")) is not None:  # even if the method takes none
        Iterative.parse("steps", steps)
    *_, config = configured(Survey((1, 1), 1, 0, 0, False, 0, 0, noisy=choices.denoise), choices)
    for option in ["denoise"] * choices.denoise + ["time_budget"] * bool(config.time_budget):
        require(config.tuned, f"{option} needs the preset best, without tuned=false.")
