"""Loads DINOv3, and the less usual forms of DINOv2, through transformers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

from feature_export import timm_layout


class Pretrained(torch.nn.Module):
    """Raises KeyError if a tensor is absent."""

    def __init__(self, config: Mapping[str, Any], folder: Path) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # float32 whatever the checkpoint holds: DINOv3 overflows in half precision.
        how = {"dtype": torch.float32, "output_loading_info": True}
        if kind := timm_layout.model_type(config):
            sizes, tensors = timm_layout.translated(config, load_file(folder / "model.safetensors"))
            own = transformers.AutoConfig.for_model(kind, **sizes)
            model, report = transformers.MODEL_MAPPING[type(own)].from_pretrained(
                None, config=own, state_dict=tensors, **how
            )
        else:
            model, report = transformers.AutoModel.from_pretrained(
                folder, use_safetensors=True, **how
            )
        if report["missing_keys"]:
            raise KeyError(min(report["missing_keys"]))
        self.model, self.patch_size = model.eval(), getattr(model.config, "patch_size", None)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=pixels).last_hidden_state
