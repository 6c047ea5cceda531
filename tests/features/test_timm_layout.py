"""Tiny models, saved once as transformers does and once under timm's names."""

import json
from functools import reduce

import numpy as np
import pytest

from feature_export import backbones

VIT = {"hidden_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2}
VIT |= {"intermediate_size": 32, "num_register_tokens": 4}
MODELS = {
    "vit_small_patch16_dinov3": VIT | {"query_bias": False, "value_bias": False},
    "vit_small_plus_patch16_dinov3_qkvb": VIT | {"use_gated_mlp": True, "hidden_act": "silu"},
    "convnext_tiny": {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 2, 1]},
}
IN_TIMM = """
embeddings.cls=cls embeddings.register_tokens=reg_token embeddings.patch_embeddings=patch_embed.proj
layer.=blocks. layer_scale=gamma_ .lambda1= attention=attn o_proj=proj _proj.bias=_bias
stages.0.downsample_layers=stem downsample_layers=downsample layers=blocks depthwise_conv=conv_dw
pointwise_conv=mlp.fc .layer_norm=.norm layer_norm=head.norm
"""


def tokens_of_both(folder, architecture):
    import torch
    import transformers as t
    from safetensors.torch import load_file, save_file

    from feature_export.extract import Extractor

    torch.manual_seed(0)
    kind = t.DINOv3ViTConfig if "vit" in architecture else t.DINOv3ConvNextConfig
    model = t.AutoModel.from_config(kind(**MODELS[architecture]))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.save_pretrained(folder / "own")
    up = "fc1_x" if "plus" in architecture else "fc1"
    names = [("gate_proj", "fc1_g"), ("up_proj", up), ("down_proj", "fc2")]
    names += [pair.split("=") for pair in IN_TIMM.split()]
    tensors = {
        reduce(lambda name, pair: name.replace(*pair), names, name): tensor
        for name, tensor in load_file(folder / "own/model.safetensors").items()
        if "mask_token" not in name
    }
    for name in [name for name in tensors if "q_proj" in name]:
        parts = [tensors.pop(name.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        tensors[name.replace("q_proj", "qkv")] = torch.cat(parts)
    save_file(tensors, folder / "model.safetensors")
    guide = np.random.default_rng(0).random((32, 48, 3), np.float32)
    return [
        Extractor(backbones.locate(str(each))).tokens(guide, 16)
        for each in (folder, folder / "own")
    ]


def describe(folder, architecture, **stated):
    config = {"architecture": architecture, "pretrained_cfg": {"tag": "dinov3_lvd1689m", **stated}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").touch()


@pytest.mark.parametrize("architecture", MODELS)
def test_timms_layout_gives_the_same_tokens(architecture, torch_child, tmp_path):
    describe(tmp_path, architecture)
    script = f"import runpy; np.save(path, runpy.run_path({__file__!r})['tokens_of_both'](*given))"
    given = {"given": (tmp_path, architecture), "path": tmp_path / "tokens.npy"}
    torch_child.submit(exec, f"import numpy as np; {script}", given).result()
    np.testing.assert_allclose(*np.load(given["path"]), atol=1e-5)


def test_timms_pixel_statistics_are_used(tmp_path):
    describe(tmp_path, "vit_large_patch16_dinov3", mean=[0.43, 0.411, 0.296], std=[0.2] * 3)
    assert backbones.locate(str(tmp_path)).mean == (0.43, 0.411, 0.296)
