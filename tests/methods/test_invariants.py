"""The six promises that every method keeps."""

import os
from pathlib import Path

import numpy as np
import pytest

from pltd_jax import Grid, draw_mask, restore, restore_many, run_sweep
from pltd_jax.methods import METHODS
from pltd_jax.sweep.folder import WorkFolder

pytestmark = pytest.mark.usefixtures("warm_exports")

STEPS = 12
SMALL = {
    "dtr": {"width": 4},
    "hlrtf": {"expand": 2},
    "s2ntnn": {"expand": 2},
    # From their usual first penalty, these would still be all zeros after so few steps.
    **{name: {"penalty": 0.5} for name in ("tnn", "mttd", "tctv")},
}


@pytest.fixture(scope="module")
def image(photo):
    """With true zeros, which are no gaps."""
    image = photo[:19, :22].astype(np.float32) / 255
    image[4:9, 4:9] = 0
    return image


@pytest.fixture(scope="module")
def observed(image, choices):
    return draw_mask(pattern_for(choices), image.shape, 0.5)


@pytest.fixture(scope="module", params=METHODS)
def choices(request, backbone):
    settings = {"backbone": backbone, "steps": STEPS, **SMALL.get(request.param, {})}
    return {"method": request.param, "settings": settings}


@pytest.fixture(scope="module")
def restored(image, observed, choices):
    return restore(image, observed, **choices).image


def pattern_for(choices):
    """Under many scattered gaps, kriging would learn no spectrum."""
    return "stripes" if choices["method"] == "kriging" else "random"


def command_for(source, output, choices):
    settings = [f"--set={name}={value}" for name, value in choices["settings"].items()]
    return ["restore", source, f"--output={output}", f"--method={choices['method']}", *settings]


@pytest.mark.parametrize("hidden", [0, 1e9, np.nan])
def test_what_lies_under_the_mask_changes_nothing(image, observed, choices, restored, hidden):
    damaged = np.where(observed, image, hidden)
    np.testing.assert_array_equal(restore(damaged, observed, **choices).image, restored)


def test_observed_entries_come_back_and_the_rest_is_finite(image, observed, restored):
    assert restored[observed].tobytes() == image[observed].tobytes()
    assert np.isfinite(restored).all()
    assert restored[~observed].std() > 0
    assert 0 <= restored.min() <= restored.max() <= 1, "as the observed values are"


def test_a_result_does_not_depend_on_its_batch(image, observed, choices, restored):
    _, second = restore_many([image[::-1], image], [observed] * 2, batch_size=2, **choices)
    assert np.abs(second.image - restored).mean() < 2e-3


def test_resumed_equals_uninterrupted(
    image, observed, choices, restored, pltd, tmp_path, monkeypatch, interrupt
):
    np.save(tmp_path / "in.npy", np.where(observed, image, np.nan))
    command = command_for(tmp_path / "in.npy", tmp_path / "out.npy", choices)
    monkeypatch.setattr("pltd_jax.cli.restore.CHECKPOINT_SECONDS", 0)
    starts = interrupt(at_call=2)
    iterative = choices["method"] not in ("linear", "gaussian", "kriging")
    assert pltd(*command).returncode == 130 * iterative
    assert pltd(*command).returncode == 0
    assert starts == [0, 10, 10] * iterative
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), restored)
    assert {path.name for path in tmp_path.iterdir()} == {"in.npy", "out.npy"}


def test_a_sweep_never_shows_the_truth_to_a_fit(image, choices, tmp_path, no_reports):
    def swept(truth, name):
        method = choices["method"]
        grid = Grid(
            images={"same": truth},
            patterns=[pattern_for(choices)],
            sampling_rates=[0.5],
            methods=[method],
            backbones=[choices["settings"]["backbone"]],
            steps=45,
            settings={name: [value] for name, value in SMALL.get(method, {}).items()},
        )
        (row,) = run_sweep(grid, tmp_path / name)
        return row["psnr"], WorkFolder(tmp_path / name).arrays(row["job"])

    psnr, first = swept(image, "first")
    other_psnr, second = swept(np.where(first["observed"], image, 1 - image), "second")
    assert psnr != other_psnr
    np.testing.assert_array_equal(first["restored"], second["restored"])


def test_the_input_stays_and_the_output_is_whole_or_absent(
    image, observed, choices, restored, pltd, tmp_path, monkeypatch
):
    source, output = tmp_path / "in.npy", tmp_path / "out.npy"
    np.save(source, np.where(observed, image, np.nan))
    before = source.read_bytes()
    command = command_for(source, output, choices)

    def full_disk(draft, target):
        if target == output:
            raise OSError(28, "No space left on device")
        os.rename(draft, target)  # noqa: PTH104

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full_disk)
        assert pltd(*command).returncode == 1
    assert not output.exists()
    assert pltd(*command).returncode == 0
    np.testing.assert_array_equal(np.load(output), restored)
    assert source.read_bytes() == before
    assert set(tmp_path.iterdir()) == {source, output}
