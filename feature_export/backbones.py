"""Which backbones exist, and where their weights are."""

import difflib
import hashlib
import json
import math
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from feature_export import pixels, timm_layout

DEFAULT = "dinov2-small"
HUB_IDS = {
    **{f"dinov2-{size}": f"facebook/dinov2-{size}" for size in ("small", "base", "large", "giant")},
    **{
        f"dinov3-{size}": f"facebook/dinov3-{size}-pretrain-lvd1689m"
        for size in (
            *("vits16", "vits16plus", "vitb16", "vitl16", "vith16plus", "vit7b16"),
            *("convnext-tiny", "convnext-small", "convnext-base", "convnext-large"),
        )
    },
    **{
        f"dinov3-{size}-sat": f"facebook/dinov3-{size}-pretrain-sat493m"
        for size in ("vitl16", "vit7b16")
    },
}
USUAL_WIDTHS = {"dinov2-small": 384, "dinov3-vits16": 384}  # of the presets' tokens
MODEL_TYPES = ("dinov2", "dinov2_with_registers", "dinov3_vit", "dinov3_convnext")
PUBLISHED_CONVNEXT_STRIDE = 32
MOST_TOKENS = (
    2**17
)  # of one guide: 5,792 pixels square. Attention costs the square of their number.


class BackboneError(Exception):
    """The backbone cannot be used. The message names the cause and the ways out."""


@dataclass(frozen=True)
class Weights:
    """A backbone's files on this machine, and the pixel statistics it was trained with."""

    folder: Path
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    convnext_stride: int | None = None  # pixels per token; a transformer has its patch size

    def revision(self) -> str:
        """A digest of all that decides the tokens, the same on every machine."""
        digest = hashlib.sha256(repr((self.mean, self.deviation)).encode())
        if self.convnext_stride not in (None, PUBLISHED_CONVNEXT_STRIDE):
            # Older caches hold such a model's tokens as if it had the published stride.
            digest.update(repr(self.convnext_stride).encode())
        for path in [self.folder / "config.json", *sorted(self.folder.glob("*.safetensors"))]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]


def canonical_name(backbone: str) -> str:
    """The short name of a published backbone, or else the absolute path of a folder."""
    for name, hub_id in HUB_IDS.items():
        if backbone in (name, hub_id):
            return name
    return str(Path(backbone).expanduser().resolve())


def unknown(backbone: str) -> BackboneError:
    """The error for a name that is neither published nor a folder."""
    nearest = difflib.get_close_matches(Path(backbone).name, HUB_IDS, n=3, cutoff=0)
    return BackboneError(
        f"backbone '{backbone}' is neither a folder nor a known name, such as {', '.join(nearest)}."
    )


def locate(name: str) -> Weights:
    """Finds the weights for a canonical name, downloading them if they are published."""
    folder = _download(name) if name in HUB_IDS else Path(name)
    if not folder.is_dir():
        raise unknown(name)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        model_type = timm_layout.model_type(config) or config["model_type"]
        stride = _convnext_stride(config) if model_type == "dinov3_convnext" else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BackboneError(
            f"backbone folder {folder} needs the config.json that save_pretrained writes: {error}"
        ) from error
    if model_type not in MODEL_TYPES:
        raise BackboneError(f"{folder} holds a '{model_type}' model; use DINOv3 or DINOv2.")
    if not any(folder.glob("*.safetensors")):
        raise BackboneError(f"{folder} has no .safetensors weights; pickled ones are not read.")
    try:
        stated = config.get("pretrained_cfg", {})
        return Weights(folder, *pixels.statistics(name, folder, name in HUB_IDS, stated), stride)
    except (OSError, ValueError, TypeError) as error:
        raise BackboneError(f"cannot use {folder / pixels.PROCESSOR}: {error}.") from error


def token_grid(shape: tuple[int, ...], stride: int) -> tuple[int, int]:
    """The rows and columns of tokens that span a guide."""
    rows, columns = (math.ceil(size / stride) for size in shape[:2])
    if rows * columns > MOST_TOKENS:
        raise BackboneError(
            f"stride {stride} gives {rows * columns:,} tokens, and the limit is {MOST_TOKENS:,}; "
            "use a larger stride, or smaller tiles or images."
        )
    return rows, columns


def _convnext_stride(config: dict[str, Any]) -> int:
    """Its first stage divides the sides by 4, and each further one by 2."""
    stages = config.get("hidden_sizes")
    return 2 ** (len(stages) + 1) if stages else PUBLISHED_CONVNEXT_STRIDE


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    hub_id, files = HUB_IDS[name], ["*.json", "*.safetensors"]
    failure: BaseException | None = None
    # A copy on disk wins, so that a known backbone needs no network and keeps its revision.
    for on_disk in (True, False):
        try:
            folder = Path(snapshot_download(hub_id, allow_patterns=files, local_files_only=on_disk))
        except Exception as error:  # the hub client has no common base class for its failures
            failure = error
        else:
            if any(folder.glob("*.safetensors")):
                return folder
    raise BackboneError(
        f"the weights of {hub_id} {_cause(failure, hub_id)}, "
        "give a local copy with --backbone=FOLDER, or choose another --backbone."
    ) from failure


def _cause(failure: BaseException | None, hub_id: str) -> str:
    """With its remedy. The hub's client wraps most failures in one that blames the connection."""
    from huggingface_hub import errors

    if isinstance(failure, errors.LocalEntryNotFoundError):
        failure = failure.__cause__ or failure
    status = getattr(getattr(failure, "response", None), "status_code", None)
    if isinstance(failure, errors.GatedRepoError):
        return f"are gated. Get access at huggingface.co/{hub_id} and log in (`hf auth login`)"
    if isinstance(failure, errors.OfflineModeIsEnabled):
        return "could not be fetched, since HF_HUB_OFFLINE is set. Unset it"
    if status == HTTPStatus.UNAUTHORIZED:
        return "could not be fetched: the hub refuses the token. Log in anew (`hf auth login`)"
    if status:
        return f"could not be fetched: the hub answers with status {status}. Try again later"
    if isinstance(failure, OSError) and failure.errno and not isinstance(failure, ConnectionError):
        return f"could not be stored: {failure.strerror}. Set HF_HOME to a folder with room"
    return (
        f"could not be fetched: there is no connection to the hub ({type(failure).__name__}). "
        "Connect to the network"
    )
