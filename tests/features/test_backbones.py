"""What is read from a backbone's folder, and how its child process is run. No torch is needed."""

import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import errors

from feature_export import backbones, client
from feature_export.cache import FeatureCache, Request
from pltd_jax import InputError, restore

STATED = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.25, 0.5]}


def locate(folder, processor=None, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "dinov2", **config}))
    (folder / "model.safetensors").write_bytes(b"weights")
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return backbones.locate(str(folder))


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        (STATED, [0.5, 0.8, 0.6]),
        (STATED | {"do_rescale": None}, [0.5, 0.8, 0.6]),
        ({"image_mean": 0.5, "image_std": 0.25}, [0.4] * 3),
        (STATED | {"do_normalize": False}, [0.6] * 3),
        ({"do_normalize": False, "do_rescale": False}, [153] * 3),
        ({"do_rescale": False, "image_mean": [123, 113, 103], "image_std": 50}, [0.6, 0.8, 1]),
        (STATED | {"rescale_factor": 1 / 127.5}, [3.5, 3.2, 1.8]),
    ],
)
def test_a_pixel_of_153_is_scaled_as_the_processor_states(processor, expected, tmp_path):
    weights = locate(tmp_path, processor)
    np.testing.assert_allclose((np.full(3, 153 / 255) - weights.mean) / weights.deviation, expected)


@pytest.mark.parametrize(
    "change", [{"image_std": 0}, {"image_mean": [1, 2]}, {"image_mean": "a"}, {"image_std": None}]
)
def test_unusable_statistics_are_named(change, tmp_path):
    with pytest.raises(backbones.BackboneError, match=f"preprocessor_config.json: {min(change)}"):
        locate(tmp_path, STATED | change)


@pytest.mark.parametrize(
    ("folder", "blue"),
    [
        ("models--facebook--dinov3-vitl16-pretrain-sat493m/snapshots/0a1b", 0.296),
        ("models--facebook--dinov3-vitl16-pretrain-lvd1689m/snapshots/0a1b", 0.3),
        ("snapshots/own-sat", 0.296),
        ("sat493m/others/web", 0.3),
    ],
)
def test_satellite_weights_are_known_by_their_folder(folder, blue, tmp_path):
    assert locate(tmp_path / folder, STATED).mean[2] == blue


def test_revisions_change_only_where_the_tokens_do(tmp_path):
    usual = {"do_normalize": True, "do_rescale": True, "rescale_factor": 0.00392156862745098}
    convnext = {"model_type": "dinov3_convnext"}
    found = [
        locate(tmp_path / "a", STATED | usual),
        locate(tmp_path / "b", **convnext, hidden_sizes=[8] * 4),
        locate(tmp_path / "c", **convnext, hidden_sizes=[8] * 3),
    ]
    assert [each.convnext_stride for each in found] == [None, 32, 16]
    released = ["7d278e602982feaf", "8930f27072fa1b41", "c2e35d2beaee2dd4"]
    kept = [each.revision() == old for each, old in zip(found, released, strict=True)]
    assert kept == [True, True, False]


def export(tmp_path, side=8, stride=16):
    guide = client.Guide(Request("dinov2-small", stride, "a"), lambda: np.zeros((side, side, 3)))
    client.export_missing([guide], FeatureCache(tmp_path))


def test_too_many_tokens_are_refused(tmp_path):
    with pytest.raises(backbones.BackboneError, match="262,144 tokens, and the limit is 131,072"):
        export(tmp_path, side=512, stride=1)


def test_a_crashed_child_runs_again_without_the_gpu(tmp_path, monkeypatch, caplog):
    def child(manifest, cache, **environment):
        hidden = environment == {"CUDA_VISIBLE_DEVICES": ""}
        return (0, ["chatter", "note: a remark"]) if hidden else (-signal.SIGABRT, [])

    monkeypatch.setattr(client, "_child", child)
    export(tmp_path)
    crashed = "the feature export crashed, so it goes on without a GPU."
    assert caplog.messages == [crashed, "a remark"]


def answer(status):
    error = OSError()
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (ConnectionRefusedError(111, "Connection refused"), "no connection"),
        (errors.OfflineModeIsEnabled(), "HF_HUB_OFFLINE"),
        (answer(503), "status 503"),
        (answer(401), "refuses the token"),
        (OSError(28, "No space left on device"), "No space left"),
    ],
)
def test_a_failed_download_names_its_true_cause(monkeypatch, failure, cause):
    def download(*_, **__):
        raise errors.LocalEntryNotFoundError("not on the disk") from failure

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(backbones.BackboneError, match=cause) as refusal:
        backbones.locate("dinov2-small")
    assert ("auth login" in str(refusal.value)) == ("token" in cause)


def test_a_cache_that_cannot_be_written_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.delattr(client, "_child")
    (file := tmp_path / "file").touch()
    with pytest.raises(backbones.BackboneError, match="cannot write the cache"):
        export(file)
    with pytest.raises(InputError, match="cannot write the cache"):
        restore(np.ones((8, 8)), np.eye(8) == 0, method="kriging", cache_dir=file / "cache")
