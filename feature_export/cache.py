"""The feature cache on disk: the format that both stages share. NumPy only.

v1/<revision>/<key>.npy   float32 tokens, rows x columns x width
v1/names/<digest>.txt     the revision that a backbone's name last stood for
"""

import hashlib
import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from jaxtyping import Float32

from feature_export import backbones
from feature_export.atomic import drafted

FORMAT_VERSION = 1
Tokens = Float32[np.ndarray, "rows columns width"]


@dataclass(frozen=True)
class Request:
    """One token grid: which backbone, pixels per token, and a digest of the guide's origin."""

    backbone: str
    stride: int
    source: str


def digest(*parts: object) -> str:
    """A digest of arrays and plain values that is the same on every machine."""
    running = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            portable = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
            running.update(repr((portable.dtype.str, portable.shape)).encode())
            running.update(portable.data)
        else:
            running.update(repr(part).encode() + b"\0")
    return running.hexdigest()[:32]


def npy_bytes(array: np.ndarray) -> bytes:
    """For the caller to write: `np.save` to a file does not notice if its last bytes are lost."""
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def cache_root(cache_dir: str | Path | None) -> Path:
    """`cache_dir`, or else the platform's cache folder for this user."""
    return Path(cache_dir or platformdirs.user_cache_dir("pltd-jax")).expanduser().resolve()


class FeatureCache:
    """Token grids by request. Reading needs no weights, since the cache remembers revisions."""

    def __init__(self, cache_dir: str | Path | None = None) -> None:
        self.root = cache_root(cache_dir)
        self._folder = self.root / "features" / f"v{FORMAT_VERSION}"
        self._folder_revisions: dict[str, str] = {}

    def revision(self, backbone: str) -> str | None:
        """The revision that this canonical name stands for, if that is known without a download."""
        if backbone not in backbones.HUB_IDS and Path(backbone).is_dir():
            if backbone not in self._folder_revisions:
                self._folder_revisions[backbone] = backbones.locate(backbone).revision()
            return self._folder_revisions[backbone]
        note = self._name_file(backbone)
        return note.read_text() if note.exists() else None

    def check_writable(self) -> None:
        existing = next(each for each in (self._folder, *self._folder.parents) if each.exists())
        try:
            tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            cause = (
                f"cannot write the cache {self.root}: {error.strerror}; set another --cache_dir."
            )
            raise backbones.BackboneError(cause) from error

    def check_usable(self) -> None:
        """One that holds features may be read-only."""
        if not self._folder.is_dir():
            self.check_writable()

    def remember(self, backbone: str, revision: str) -> None:
        with drafted(self._name_file(backbone)) as draft:
            draft.write_text(revision)

    def path(self, request: Request) -> Path:
        revision = self.revision(request.backbone) or "unknown"
        return self._folder / revision / f"{request.source}-{request.stride}.npy"

    def load(self, request: Request) -> Tokens | None:
        """The tokens, or None on a miss. A damaged entry is a miss, and so is exported again."""
        try:
            return np.load(self.path(request), allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None

    def store(self, request: Request, tokens: Tokens) -> None:
        with drafted(self.path(request)) as draft:
            draft.write_bytes(npy_bytes(tokens))

    def _name_file(self, backbone: str) -> Path:
        return self._folder / "names" / f"{digest(backbone)}.txt"
