"""DETR (Carion et al., 2020) from transformers, without timm and torchvision."""

import re

import torch
import transformers
from safetensors.torch import load_file

from experiments.detection import Detection
from pltd_jax.io.preview import Picture

# The published checkpoint names its ResNet-50 as timm does. transformers has the same network.
TIMM_TO_TRANSFORMERS = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    r"layer(\d)\.": lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.",
    r"\.conv(\d)\.": lambda found: f".layer.{int(found[1]) - 1}.convolution.",
    r"\.bn(\d)\.": lambda found: f".layer.{int(found[1]) - 1}.normalization.",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


class Detr:
    def __init__(self, name: str) -> None:
        config = transformers.AutoConfig.from_pretrained(name)
        config.backbone_config = transformers.ResNetConfig(out_indices=[1, 2, 3, 4])
        weights = load_file(transformers.utils.cached_file(name, "model.safetensors"))
        self._model, report = transformers.DetrForObjectDetection.from_pretrained(
            None,
            config=config,
            state_dict={_renamed(key): value for key, value in weights.items()},
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise ValueError(f"{name} is not a DETR on a ResNet-50.")
        self._processor = transformers.AutoImageProcessor.from_pretrained(name)

    @torch.inference_mode()
    def __call__(self, picture: Picture) -> list[Detection]:
        outputs = self._model(**self._processor(images=picture, return_tensors="pt"))
        [found] = self._processor.post_process_object_detection(outputs, 0, [picture.shape[:2]])
        labels = (self._model.config.id2label[label] for label in found["labels"].tolist())
        return list(map(Detection, labels, found["scores"].tolist(), found["boxes"].tolist()))


def _renamed(key: str) -> str:
    if "backbone" in key:
        for pattern, replacement in TIMM_TO_TRANSFORMERS.items():
            key = re.sub(pattern, replacement, key)
    return key
