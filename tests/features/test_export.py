"""The PyTorch stage, on tiny random-weight models. It runs in children, as it does for users."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import errors

from feature_export import backbones, client
from feature_export.cache import FeatureCache, Request, digest
from pltd_jax import InputError, draw_mask, restore, restore_many

AGAINST_TRANSFORMERS = """
import json, numpy as np, torch, transformers
from feature_export import backbones, client
from feature_export.extract import Extractor

shallow = transformers.DINOv3ConvNextConfig(hidden_sizes=[8, 8, 16], depths=[1, 1, 1])
transformers.AutoModel.from_config(shallow).save_pretrained(folder / "shallow")
report, models = {}, [("vit", 16, 5), ("dinov2", 14, 1), ("convnext", 32, 1), ("shallow", 16, 1)]
for name, patch, specials in models:
    weights = backbones.locate(f"{folder}/{name}")
    extractor = Extractor(weights)
    guide = np.random.default_rng(0).random((2 * patch, 3 * patch, 3), np.float32)
    pixels = (guide - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained(weights.folder).eval()
    direct = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state
    direct = direct[0, specials:].detach().numpy().reshape(2, 3, -1)

    grey = np.full((50, 70, 3), 0.5, np.float32)
    marked = grey.copy()
    marked[-5:, -5:] = 0  # in the remainder that a patch size does not cover
    change = np.abs(extractor.tokens(marked, 16) - extractor.tokens(grey, 16)).sum(axis=2)
    report[name] = {
        "error": float(np.abs(extractor.tokens(guide, patch) - direct).max()),
        "grid": change.shape,
        "changed": [int(i) for i in np.unravel_index(change.argmax(), change.shape)],
    }
(folder / "report.json").write_text(json.dumps(report))
"""

# A GPU that runs out of memory as the model moves to it, or in the first or second forward pass
FAILING_GPU = """
import json, numpy as np, torch
from unittest import mock
from feature_export import backbones, extract

def run_out(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB.")

def to_gpu(model):
    if cuda.call_count > passes:
        model.forward = run_out  # for good, like weights that are stuck there
    return model

weights = backbones.locate(backbone)
guides = np.random.default_rng(0).random((3, 32, 32, 3), np.float32)
expected, extractor = extract.Extractor(weights), extract.Extractor(weights)
expected._on_gpu, extractor._on_gpu = False, True
with (
    mock.patch.object(torch.nn.Module, "cuda", autospec=True) as cuda,
    mock.patch.object(torch.Tensor, "cuda", torch.Tensor.cpu),
    mock.patch.object(extract.log, "warning") as warning,
):
    cuda.side_effect = run_out if passes is None else to_gpu
    same = [np.array_equal(extractor.tokens(g, 16), expected.tokens(g, 16)) for g in guides]
remarks = [call.args[0] % call.args[1:] for call in warning.call_args_list]
path.write_text(json.dumps([same, cuda.call_count, remarks]))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def report(tiny_backbones, torch_child):
    torch_child.submit(exec, AGAINST_TRANSFORMERS, {"folder": tiny_backbones}).result()
    return json.loads((tiny_backbones / "report.json").read_text())


@pytest.mark.parametrize("model", ["vit", "dinov2", "convnext", "shallow"])
def test_tokens_are_the_models_own_patch_tokens(report, model):
    assert report[model]["error"] < 1e-4


@pytest.mark.parametrize("model", ["vit", "dinov2", "convnext"])
def test_the_grid_spans_an_image_of_any_size(report, model):
    assert report[model]["grid"] == [4, 5]
    assert report[model]["changed"] == [3, 4]


@pytest.mark.parametrize(("passes", "tries"), [(None, 1), (0, 1), (1, 2)])
def test_a_failing_gpu_loses_nothing(passes, tries, backbone, torch_child, tmp_path):
    given = {"backbone": backbone, "passes": passes, "path": tmp_path / "found.json"}
    torch_child.submit(exec, FAILING_GPU, given).result()
    remark = "the backbone runs on the CPU, since the GPU failed: CUDA out of memory"
    assert json.loads(given["path"].read_text()) == [[True] * 3, tries, [remark]]


def test_each_kind_of_weights_has_its_own_normalisation(backbone, tmp_path):
    satellite = shutil.copytree(backbone, tmp_path / "dinov3-vitl16-pretrain-sat493m")
    own = shutil.copytree(backbone, tmp_path / "own")
    statistics = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (own / "preprocessor_config.json").write_text(json.dumps(statistics))
    found = [backbones.locate(str(folder)) for folder in (backbone, satellite, own)]
    assert [each.mean[2] for each in found] == [0.406, 0.296, 0.5]
    assert len({each.revision() for each in found}) == 3


def test_gated_weights_name_the_ways_out(monkeypatch):
    def refuse(*_, **__):
        raise errors.GatedRepoError.__new__(errors.GatedRepoError)

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(backbones.BackboneError, match=r"gated.*log in.*FOLDER.*another --backbone"):
        backbones.locate("dinov3-vits16")


def test_unreachable_weights_are_refused_and_never_swapped(photo):
    with pytest.raises(InputError, match=r"dinov3-vits16.*could not be fetched.*--backbone"):
        restore(photo, draw_mask("random", photo.shape, 0.5), preset="paper")


def test_pickled_weights_are_refused(backbone, tmp_path):
    shutil.copy(f"{backbone}/config.json", tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickled")
    with pytest.raises(backbones.BackboneError, match="pickled ones are not read"):
        backbones.locate(str(tmp_path))


def test_the_default_kind_of_backbone_needs_no_transformers(tiny_backbones, photo, tmp_path):
    np.save(guide := tmp_path / "guide.npy", photo)
    flags = f"--backbone={tiny_backbones / 'dinov2'}", f"--cache_dir={tmp_path}"
    child = python("-X", "importtime", "-m", "feature_export", guide, *flags)
    assert np.load(child.stdout.strip()).shape == (2, 3, 32)
    assert "torch" in child.stderr
    assert "| transformers" not in " ".join(child.stderr.split())


def test_it_runs_alone(tiny_backbones, photo, tmp_path):
    backbone = tiny_backbones / "dinov2"
    np.save(guide := tmp_path / "guide.npy", photo)
    flags = f"--backbone={backbone}", f"--cache_dir={tmp_path}", "--stride=8"
    child = python("-m", "feature_export", guide, *flags)
    found = np.load(child.stdout.strip())
    assert found.shape == (4, 5, 32)
    # After the model's last normalisation
    np.testing.assert_allclose([found.mean(axis=2) + 1, found.std(axis=2)], 1, atol=0.02)
    refused = python("-m", "feature_export", tmp_path / "absent.png", *flags)
    assert refused.returncode == 2
    assert "absent.png" in refused.stderr


def test_one_child_serves_all_misses_and_a_copied_cache_needs_no_torch_nor_weights(
    backbone, photo, tmp_path, monkeypatch, lighten
):
    lighten(patch_rounds=0)  # a last digit can change which patches are the nearest
    weights = shutil.copytree(backbone, tmp_path / "weights")
    images = [np.where(draw_mask("tube", photo.shape, 0.5, seed), photo, np.nan) for seed in (0, 1)]
    children = []
    run_child = client._run_child
    monkeypatch.setattr(client, "_run_child", lambda *args: children.append(run_child(*args)))
    first, _ = restore_many(images, backbone=weights, steps=2, cache_dir=tmp_path / "made")
    assert len(children) == 1
    assert len(list(tmp_path.glob("made/features/v1/*/*.npy"))) == 2

    shutil.rmtree(weights)
    copied = shutil.move(tmp_path / "made", tmp_path / "copied")
    again = restore(images[0], backbone=weights, steps=2, cache_dir=copied)
    np.testing.assert_allclose(again.image, first.image, atol=1e-2)  # in a batch, and alone
    assert len(children) == 1
    assert "torch" not in sys.modules


def test_a_damaged_entry_is_a_miss(tmp_path):
    cache, request = FeatureCache(tmp_path), Request("dinov2-small", 16, "source")
    cache.remember("dinov2-small", "revision")
    cache.store(request, np.ones((2, 2, 4), np.float32))
    np.testing.assert_array_equal(cache.load(request), np.ones((2, 2, 4)))
    entry = tmp_path / "features/v1/revision/source-16.npy"
    entry.write_bytes(entry.read_bytes()[:-8])
    assert cache.load(request) is None


def test_a_digest_ignores_byte_order_and_memory_layout_but_not_shape():
    array = np.arange(6, dtype="<u2").reshape(2, 3)
    assert digest(array) == digest(array.astype(">u2")) == digest(np.asfortranarray(array))
    assert digest(array) != digest(array.reshape(3, 2))
