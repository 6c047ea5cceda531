"""Files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-"


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yields where to write `path`, and moves it into place if the block succeeds.

    Whatever else the block writes beside the draft, such as a header, moves too, before it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        for file in Path(folder).rglob("*"):
            if file.is_file():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        for entry in sorted(Path(folder).iterdir(), key=draft.__eq__):
            entry.replace(path.with_name(entry.name))
