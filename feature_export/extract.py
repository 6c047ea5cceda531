"""Runs a frozen backbone over a guide. The only module that imports torch."""

import math

import numpy as np
import torch
import transformers
from jaxtyping import Float32

from feature_export.backbones import BackboneError, Weights
from feature_export.cache import Tokens

CONVNEXT_STRIDE = 32


class Extractor:
    """One loaded backbone."""

    def __init__(self, weights: Weights) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # float32 whatever the checkpoint holds: DINOv3 overflows in half precision.
            model, report = transformers.AutoModel.from_pretrained(
                weights.folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # each layer of the loader raises its own kind
            cause = str(error).partition("\n")[0]
            raise BackboneError(f"cannot load the weights in {weights.folder}: {cause}") from error
        if report["missing_keys"]:
            raise BackboneError(f"the weights in {weights.folder} do not cover its config.json.")
        self._weights = weights
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = model.eval().to(self._device)

    @torch.inference_mode()
    def tokens(self, guide: Float32[np.ndarray, "height width 3"], stride: int) -> Tokens:
        """One token per `stride` pixels, on a grid that spans exactly the guide."""
        rows, columns = (math.ceil(size / stride) for size in guide.shape[:2])
        patch = getattr(self._model.config, "patch_size", CONVNEXT_STRIDE)
        scaled = (guide - self._weights.mean) / self._weights.deviation
        # Resized to whole patches, as the models silently drop any remainder.
        pixels = torch.nn.functional.interpolate(
            torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None],
            size=(rows * patch, columns * patch),
            mode="bicubic",
            antialias=True,
        )
        sequence = self._model(pixel_values=pixels.to(self._device)).last_hidden_state[0]
        grid = sequence[-rows * columns :].reshape(rows, columns, -1)  # after class and registers
        if not grid.isfinite().all():
            raise BackboneError(f"the weights in {self._weights.folder} give non-finite features.")
        return grid.cpu().numpy()
