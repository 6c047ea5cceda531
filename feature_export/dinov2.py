"""The default backbone's forward pass, since importing transformers takes ten times as long."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional

PLAIN = {"model_type": "dinov2", "hidden_act": "gelu", "use_swiglu_ffn": False, "qkv_bias": True}
SIZES = "hidden_size", "mlp_ratio", "num_attention_heads", "num_hidden_layers", "patch_size"


def is_plain(config: Mapping[str, Any]) -> bool:
    return config.items() >= PLAIN.items() and config.keys() >= {*SIZES, "layer_norm_eps"}


class Dinov2(nn.Module):
    """Holds the tensors under their published names. Raises KeyError if one is absent."""

    def __init__(self, config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self._config, self.patch_size = config, config["patch_size"]
        for name, tensor in tensors.items():
            self.register_buffer(name.removeprefix("dinov2.").replace(".", "/"), tensor.float())
        self(torch.zeros(1, 3, self.patch_size, self.patch_size))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """From 1 x 3 x height x width to 1 x tokens x width, with the class token first."""
        grid = functional.conv2d(
            pixels, *self._layer("embeddings/patch_embeddings/projection"), self.patch_size
        )
        places = self._buffers["embeddings/position_embeddings"]
        side = math.isqrt(places.shape[1] - 1)
        square = places[:, 1:].mT.unflatten(2, (side, side))
        grid += functional.interpolate(square, grid.shape[2:], mode="bicubic")
        first = self._buffers["embeddings/cls_token"] + places[:, :1]
        tokens = torch.cat([first, grid.flatten(2).mT], dim=1)
        for index in range(self._config["num_hidden_layers"]):
            tokens = self._block(tokens, f"encoder/layer/{index}")
        return self._normalized(tokens, "layernorm")

    def _block(self, tokens: torch.Tensor, name: str) -> torch.Tensor:
        def linear(inputs: torch.Tensor, part: str) -> torch.Tensor:
            return functional.linear(inputs, *self._layer(f"{name}/{part}"))

        seen, heads = self._normalized(tokens, f"{name}/norm1"), self._config["num_attention_heads"]
        roles = (
            linear(seen, f"attention/attention/{role}").unflatten(2, (heads, -1)).transpose(1, 2)
            for role in ("query", "key", "value")
        )
        mixed = functional.scaled_dot_product_attention(*roles).transpose(1, 2).flatten(2)
        scales = [self._buffers[f"{name}/layer_scale{half}/lambda1"] for half in (1, 2)]
        tokens = tokens + scales[0] * linear(mixed, "attention/output/dense")
        hidden = functional.gelu(linear(self._normalized(tokens, f"{name}/norm2"), "mlp/fc1"))
        return tokens + scales[1] * linear(hidden, "mlp/fc2")

    def _normalized(self, tokens: torch.Tensor, name: str) -> torch.Tensor:
        epsilon = self._config["layer_norm_eps"]
        return functional.layer_norm(tokens, tokens.shape[2:], *self._layer(name), epsilon)

    def _layer(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self._buffers[f"{name}/weight"], self._buffers[f"{name}/bias"]
