"""All the files of one output: checked before the fit, and replaced together after it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError, require
from pltd_jax.io import formats
from pltd_jax.io.claims import claim_name, hidden_beside
from pltd_jax.io.formats import ownership
from pltd_jax.io.formats.error_map import path_beside
from pltd_jax.io.formats.failures import NO_ROOM
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.formats.sidecars import stale_beside
from pltd_jax.io.formats.staging import clear_drafts
from pltd_jax.io.outputs import check_destination, preview_of
from pltd_jax.io.protection import Inputs

LAYERS = ("preview", "uncertainty", "filled")
Content = tuple[Path, Windowed, Raster]  # where, which values, and with whose metadata


class Destination:
    """`inputs` and `outputs` are those of the whole run, none of which may be harmed."""

    def __init__(
        self, output: Path, wanted: Sequence[str], inputs: Sequence[Path], outputs: Sequence[Path]
    ) -> None:
        self.output, self._owner, self._inputs = output, claim_name(output), Inputs(inputs)
        beside = {name: path_beside(output, name) for name in LAYERS}
        beside["preview"] = preview_of(output, outputs)
        self.layers = {name: beside[name] for name in wanted}
        for name, path in self.layers.items():
            require(path not in outputs, f"its {name} layer would replace the output {path}.")
        previews = (output.with_name(f"{name}.preview.png") for name in (output.stem, output.name))
        self._unwanted = sorted({*beside.values(), *previews} - {*self.layers.values(), *outputs})
        for path in output, *self.layers.values():
            check_destination(path, self._inputs)
        self._inputs.check(hidden_beside(output, each) for each in ("tiles", "checkpoints", "lock"))

    def warnings(self) -> list[str]:
        return [
            f"{layer} does not describe the new output; it stays, since it is an input, or is not "
            "known to be an older output's."
            for layer in self._unwanted
            if not {*ownership.files_in(layer)} <= {*self._ours(layer)}
        ]

    def clear_drafts(self) -> None:
        """Those that a killed run left. The output must be claimed, or they may be a live one's."""
        for path in self.output, *self.layers.values(), *self._unwanted:
            clear_drafts(path)

    def rehearse(self, rasters: Sequence[Content]) -> None:
        """Writes stand-ins as drafts, since no library tells beforehand all that it refuses."""
        with self._refusing():
            self.write(rasters, bytes, rehearsal=True)

    def write(
        self, rasters: Sequence[Content], preview: Callable[[], bytes], *, rehearsal: bool = False
    ) -> None:
        """The older output's other layers go with it."""
        with formats.Staging(rehearsal=rehearsal) as staging:
            for layer in self._unwanted:
                if files := self._ours(layer):
                    whole = layer.is_dir() and files == ownership.files_in(layer)
                    stale = [each for file in files for each in stale_beside(file)]
                    staging.remove(layer, [layer] if whole else [*stale, *files])
            if path := self.layers.get("preview"):
                with staging.draft(path, self._owner) as draft:
                    draft.write_bytes(preview())
            for path, data, like in rasters:
                formats.check_writable(path, like)  # the place may have changed during the fit
                with staging.draft(path, None if path == self.output else self._owner) as draft:
                    formats.write_draft(draft, path, data, like)
            self._inputs.check(staging.places)

    def _ours(self, layer: Path) -> list[Path]:
        """The files of an older layer that may go: none if it is read, nor a part of a store."""
        parts = [layer] if layer.is_dir() else formats.files_of(layer)
        files = [file for part in parts for file in ownership.files_in(part)]
        signed = [file for file in files if ownership.is_signed(file, self._owner)]
        is_broken_up = formats.named_format(layer) != "folder" and any(
            file not in signed for file in ownership.files_in(layer)
        )
        try:
            self._inputs.check(parts)
        except InputError:
            return []
        return [] if is_broken_up else signed

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """What fails now, with room to spare, is an output that the user must choose anew."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except OSError as error:
            if error.errno in NO_ROOM:
                raise
            raise InputError(str(error)) from error
        except Exception as error:  # each library has kinds of its own
            raise InputError(f"cannot write {self.output}: {error}; use another format.") from error
