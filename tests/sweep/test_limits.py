"""What would plan or fit for ever is refused before any of it is made."""

import numpy as np
import pytest

from pltd_jax import Grid, InputError, restore

IMAGE = np.where(np.eye(8), np.nan, 1.0)
ONE = {"images": ["absent.png"], "sampling_rates": [0.5]}


@pytest.mark.parametrize(
    ("axes", "jobs"),
    [
        ({"seeds": range(10**9)}, "1,000,000,000"),
        ({"seeds": range(10**30)}, "9,223,372,036,854,775,807"),
        ({"seeds": range(1000), "sampling_rates": [0.5] * 101}, "101,000"),
        ({"methods": ["pltd"] * 10**5, "presets": ["fast"] * 10**4}, "1,000,000,000"),
        ({"settings": dict.fromkeys(["rank", "terms", "stride"], range(1, 1001))}, "1,000,000,000"),
    ],
)
def test_a_vast_grid(axes, jobs):
    with pytest.raises(InputError, match=f"at least {jobs} jobs, and the limit is 100,000"):
        Grid(**ONE | axes)


def test_an_axis_that_a_method_ignores_does_not_count():
    axes = {"methods": ["linear"], "seeds": range(100_000), "learning_rates": [0.1] * 1000}
    assert len(list(Grid(**ONE | axes).variants())) == 1


@pytest.mark.parametrize(
    ("name", "most"), [("steps", 10**6), ("rank", 10**6), ("patch_rounds", 100)]
)
def test_a_vast_count(name, most, pltd, tmp_path):
    message = f"{name}={most + 1}: Input should be less than or equal to {most}."
    Grid(**ONE, settings={name: [most]})
    with pytest.raises(InputError, match=message):
        Grid(**ONE, settings={name: [most + 1]})
    with pytest.raises(InputError, match=message):
        restore(IMAGE, settings={name: most + 1})
    flags = "--images=absent.png", "--sampling_rates=0.5", f"--workdir={tmp_path}"
    done = pltd("sweep", *flags, f"--set={name}={most + 1}")
    assert (done.returncode, done.stderr) == (2, f"pltd: {message}\n")


def test_a_billion_steps():
    with pytest.raises(InputError, match="steps=1000000000"):
        restore(IMAGE, method="tnn", steps=10**9)
    with pytest.raises(InputError, match="steps=1000000000"):
        Grid(**ONE, steps=10**9)


def test_a_device_out_of_memory_is_one_line(pltd, monkeypatch):
    def exhaust(*_):
        raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 36000000000 bytes.")

    monkeypatch.setattr("pltd_jax.cli.report.run", exhaust)
    done = pltd("report")
    assert done.returncode == 1
    assert done.stderr == "pltd: out of memory; use smaller tiles, batches, ranks or widths.\n"
