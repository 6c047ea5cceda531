"""Why a write failed, where the library does not say."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
HEADROOM = 2**20  # for a file's metadata


@contextmanager
def diagnosed(folder: Path, size: int) -> Iterator[None]:
    """HDF5 and GDAL have errors of their own. The disk is blamed only if it lacks `size` bytes."""
    try:
        yield
    except Exception as error:
        is_vague = isinstance(error, OSError) and (error.errno or 0) <= 0
        is_gdal = type(error).__module__.startswith("rasterio")
        if not (is_vague or is_gdal or isinstance(error, RuntimeError)):
            raise
        _check_room(folder, size + HEADROOM)
        raise OSError(getattr(error, "strerror", None) or str(error)) from error


def _check_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with tempfile.TemporaryFile(dir=folder) as probe:  # quotas and limits show only when met
        probe.truncate(size)
        probe.write(bytes(HEADROOM))
        probe.flush()
        os.fsync(probe.fileno())
