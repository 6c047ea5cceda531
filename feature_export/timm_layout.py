"""DINOv3 as timm stores it, in the names of transformers. The weights themselves are the same."""

import re
from collections.abc import Mapping
from typing import Any

VIT_NAMES = {
    r"^cls_token": "embeddings.cls_token",
    r"^reg_token": "embeddings.register_tokens",
    r"^patch_embed\.proj": "embeddings.patch_embeddings",
    r"^blocks": "layer",
    r"gamma_(\d)": r"layer_scale\1.lambda1",
    r"attn\.([qv])_bias": r"attention.\1_proj.bias",
    r"attn\.proj": "attention.o_proj",
    r"fc1_g": "gate_proj",
    r"fc1(_x)?": "up_proj",
    r"fc2": "down_proj",
}
CONVNEXT_NAMES = {
    r"^stem": "stages.0.downsample",
    r"downsample": "downsample_layers",
    r"blocks": "layers",
    r"conv_dw": "depthwise_conv",
    r"mlp\.fc": "pointwise_conv",
    r"(^head\.)?norm": "layer_norm",
}
HEAD_WIDTH, MOST_HEADS = 64, 32  # only the 7B model has wider heads


def model_type(config: Mapping[str, Any]) -> str | None:
    """None unless it is timm's config of a DINOv3."""
    name, trained = str(config.get("architecture", "")), config.get("pretrained_cfg", {})
    if re.match(r"vit_\w+_dinov3", name):
        return "dinov3_vit"
    is_convnext = name.startswith("convnext") and "dinov3" in str(trained.get("tag"))
    return "dinov3_convnext" if is_convnext else None


def translated(
    config: Mapping[str, Any], stored: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of transformers' config, which follow from the shapes, and its tensors."""
    is_vit, tensors = model_type(config) == "dinov3_vit", {}
    for name, tensor in stored.items():
        for old, new in (VIT_NAMES if is_vit else CONVNEXT_NAMES).items():
            name = re.sub(old, new, name)
        if name.endswith("attn.qkv.weight"):
            for letter, part in zip("qkv", tensor.chunk(3), strict=True):
                tensors[name.replace("attn.qkv", f"attention.{letter}_proj")] = part
        else:
            tensors[name] = tensor
    if not is_vit:
        return _convnext(tensors), tensors
    tensors["embeddings.mask_token"] = 0 * tensors["embeddings.cls_token"]  # only training uses it
    return _vit(tensors, config.get("model_args", {}).get("num_heads")), tensors


def _vit(tensors: Mapping[str, Any], heads: int | None) -> dict[str, Any]:
    width, _, patch, _ = tensors["embeddings.patch_embeddings.weight"].shape
    is_gated = "layer.0.mlp.gate_proj.weight" in tensors
    return {
        "patch_size": patch,
        "hidden_size": width,
        "intermediate_size": len(tensors["layer.0.mlp.up_proj.weight"]),
        "num_hidden_layers": sum(name.endswith("norm1.weight") for name in tensors),
        "num_attention_heads": heads or min(width // HEAD_WIDTH, MOST_HEADS),
        "num_register_tokens": tensors["embeddings.register_tokens"].shape[1],
        "use_gated_mlp": is_gated,
        "hidden_act": "silu" if is_gated else "gelu",
        **dict.fromkeys(("query_bias", "value_bias"), "layer.0.attention.q_proj.bias" in tensors),
    }


def _convnext(tensors: Mapping[str, Any]) -> dict[str, Any]:
    stages = [
        [tensor for name, tensor in tensors.items() if re.match(rf"stages\.{stage}\..*gamma", name)]
        for stage in range(4)
    ]
    return {"hidden_sizes": [len(each[0]) for each in stages], "depths": list(map(len, stages))}
