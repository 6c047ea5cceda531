"""Settings for a process that only exports. Most of its life goes into imports."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

# transformers imports these if they are installed, for losses and processors that are not used.
UNUSED = ("scipy", "sklearn", "torchvision")


def hide_unused_packages() -> None:
    for name in UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def leave(status: int) -> NoReturn:
    """At once, since a fit is waiting and torch takes long to shut down."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


@contextmanager
def never_collected() -> Iterator[None]:
    """For objects that last to the end: searching them for garbage, then and at exit, is waste."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
