"""The stages that one job runs, each with its settings and its reason."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from feature_export.cache import digest
from pltd_jax.data.survey import Survey
from pltd_jax.methods.base import Method
from pltd_jax.recipes.series import Screening
from pltd_jax.recipes.stage import Stage


@dataclass(frozen=True)
class Recipe:
    """`print` it to see what runs, and why. Equal recipes compute the same."""

    method: str
    preset: str
    stages: tuple[Stage, ...]
    error_bars: bool  # each entry gets a standard error
    screening: Screening | None
    config: Method = field(compare=False, repr=False)
    defaults: Method = field(compare=False, repr=False)  # the preset's settings
    survey: Survey = field(compare=False, repr=False)
    ignored: tuple[str, ...] = field(compare=False, default=())  # settings that no stage reads

    @property
    def has_trial(self) -> bool:
        return self._learns_errors or any(stage.needs_trial for stage in self.stages)

    @property
    def _learns_errors(self) -> bool:
        return self.error_bars and not self.stages[-1].knows_its_error

    @property
    def kriged(self) -> bool:
        return self.config.kriged

    @property
    def backbone(self) -> str | None:
        return self.config.as_json()["backbone"] if self.config.features() else None

    @property
    def revision(self) -> str:
        """Of the method's presets, and of any code of the user's."""
        later = getattr(self.defaults, "average", None) is not None  # only some presets gained it
        return "-".join([str(self.config.revision + later), *self.config.fingerprints()])

    @property
    def key(self) -> str:
        """Only the settings of its stages count, so a new setting leaves other keys alone."""
        stages = [
            (depth, each.name, _words(each, ".10g"))
            for depth, each in _outline(filter(None, (self.screening, *self.stages)))
        ]
        return digest(self.method, self.preset, self.revision, self.error_bars, stages)

    @property
    def memory(self) -> int:
        """Roughly the bytes that one tile needs while it is worked on."""
        height, width, bands = self.survey.shape
        per_pixel = max(self.config.floats_per_pixel(bands), 40 * bands * self.kriged)
        return 4 * max(height * width * per_pixel, self.config.floats_for_ranks(self.survey))

    def remarks(self) -> list[str]:
        if not self.ignored:
            return []
        return [f"{', '.join(self.ignored)}: ignored, since no stage of this recipe reads it."]

    def __str__(self) -> str:
        lines = [f"method {self.method}, preset {self.preset}, for {self.survey}"]
        for depth, stage in _outline(filter(None, (self.screening, *self.stages))):
            indent, settings = "  " * depth, " ".join(_words(stage, ".3g"))
            lines.append(f"{indent}{stage.name}{': ' * bool(stage.reason)}{stage.reason}")
            lines += [f"{indent}  ({settings})"] * bool(settings)
        lines += ["  standard errors: learned on held-out entries"] * self._learns_errors
        return "\n".join(
            [*lines, f"memory: about {self.memory / 1e6:,.0f} MB a tile", *self.remarks()]
        )


def _outline(stages: Iterable[Stage], depth: int = 1) -> Iterator[tuple[int, Stage]]:
    for stage in stages:
        yield depth, stage
        yield from _outline(stage.parts(), depth + 1)


def _words(stage: Stage, digits: str) -> list[str]:
    """Rounded, since a preset's arithmetic may differ in the last digit between machines."""

    def word(value: Any) -> str:
        if isinstance(value, tuple):
            return "x".join(map(word, value))
        return format(value, digits) if isinstance(value, float) else str(value)

    return [f"{name}={word(value)}" for name, value in sorted(stage.settings().items())]
