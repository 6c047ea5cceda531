"""Runs a frozen backbone over a guide."""

import json
import logging
from typing import Any

import numpy as np
import torch
from jaxtyping import Float32
from safetensors.torch import load_file

from feature_export import dinov2
from feature_export.backbones import BackboneError, Weights, token_grid
from feature_export.cache import Tokens

log = logging.getLogger(__name__)


class Extractor:
    """One loaded backbone, on the GPU for as long as that works."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._model = weights, _load(weights)
        self._on_gpu = torch.cuda.is_available()

    def tokens(self, guide: Float32[np.ndarray, "height width 3"], stride: int) -> Tokens:
        """One token per `stride` pixels, on a grid that spans exactly the guide."""
        rows, columns = token_grid(guide.shape, stride)
        patch = self._weights.convnext_stride or self._model.patch_size
        scaled = (guide - self._weights.mean) / self._weights.deviation
        # Resized to whole patches, as the models silently drop any remainder.
        pixels = torch.nn.functional.interpolate(
            torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None],
            size=(rows * patch, columns * patch),
            mode="bicubic",
            antialias=True,
        )
        sequence = self._sequence(pixels)
        grid = sequence[-rows * columns :].reshape(rows, columns, -1)  # after class and registers
        if not grid.isfinite().all():
            raise BackboneError(f"the weights in {self._weights.folder} give non-finite features.")
        return grid.numpy()

    def _sequence(self, pixels: torch.Tensor) -> torch.Tensor:
        if self._on_gpu:
            try:
                return _forward(self._model.cuda(), pixels.cuda()).cpu()
            except Exception as error:  # of many kinds; any other fault shows again on the CPU
                cause = str(error).partition("\n")[0].partition(". ")[0]
                log.warning("the backbone runs on the CPU, since the GPU failed: %s", cause)
            # Loaded anew, as a failed GPU may not give the weights back.
            self._on_gpu, self._model = False, _load(self._weights)
        return _forward(self._model, pixels)


@torch.inference_mode()
def _forward(model: Any, pixels: torch.Tensor) -> torch.Tensor:
    return model(pixels)[0]


def _load(weights: Weights) -> Any:
    folder = weights.folder
    config = json.loads((folder / "config.json").read_bytes())
    try:
        if dinov2.is_plain(config) and (folder / "model.safetensors").exists():
            return dinov2.Dinov2(config, load_file(folder / "model.safetensors"))
        from feature_export.pretrained import Pretrained

        return Pretrained(config, folder)
    except KeyError as error:
        raise BackboneError(f"the weights in {folder} do not cover its config.json.") from error
    except Exception as error:  # each layer of the loader raises its own kind
        cause = str(error).partition("\n")[0]
        raise BackboneError(f"cannot load the weights in {folder}: {cause}") from error
