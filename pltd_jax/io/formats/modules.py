"""What a format's module provides, and how it is found."""

import importlib
from pathlib import Path
from typing import Protocol, cast

from pltd_jax.data.shapes import Windowed
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.formats.sidecars import stale_beside
from pltd_jax.io.formats.suffixes import found_format


class Format(Protocol):
    """A format's module.

    One that spreads over several files also has `files_of(path)`, and `placed(path, like)` if
    their names depend on what is already there.
    """

    def read(self, path: Path, selection: Selection) -> Raster: ...

    def check(self, path: Path, like: Raster) -> list[str]:
        """Raises InputError if it cannot hold the data, and else returns warnings."""

    def write(self, path: Path, data: Windowed, like: Raster) -> None:
        """To a draft's path, in a folder of drafts. It raises unless all was written."""


def module_of(name: str) -> Format:
    """Imported on first use, since the libraries take seconds between them."""
    return cast(Format, importlib.import_module(f"{__package__}.{name}"))


def files_of(path: Path) -> list[Path]:
    """Every file that reading or writing `path` touches."""
    name = found_format(path)
    listing = name and getattr(module_of(name), "files_of", None)
    return [*(listing(path) if listing else [path]), *stale_beside(path)]
