"""Runs a frozen backbone over a guide. The only module that imports torch."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from jaxtyping import Float32
from safetensors.torch import load_file

from feature_export import timm_layout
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
        patch = self._weights.convnext_stride or self._model.config.patch_size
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
    return model(pixel_values=pixels).last_hidden_state[0]


def _load(weights: Weights) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # float32 whatever the checkpoint holds: DINOv3 overflows in half precision.
        model, report = _loader(weights.folder)(dtype=torch.float32, output_loading_info=True)
    except Exception as error:  # each layer of the loader raises its own kind
        cause = str(error).partition("\n")[0]
        raise BackboneError(f"cannot load the weights in {weights.folder}: {cause}") from error
    if report["missing_keys"]:
        raise BackboneError(f"the weights in {weights.folder} do not cover its config.json.")
    return model.eval()


def _loader(folder: Path) -> Callable[..., Any]:
    config = json.loads((folder / "config.json").read_bytes())
    if not (kind := timm_layout.model_type(config)):
        return partial(transformers.AutoModel.from_pretrained, folder, use_safetensors=True)
    arguments, tensors = timm_layout.translated(config, load_file(folder / "model.safetensors"))
    own = transformers.AutoConfig.for_model(kind, **arguments)
    model: Any = transformers.MODEL_MAPPING[type(own)]
    return partial(model.from_pretrained, None, config=own, state_dict=tensors)
