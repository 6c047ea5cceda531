"""The stages that are no fit run in batches too."""

import jax
import numpy as np
import pytest

from pltd_jax import restore_many
from pltd_jax.run import calls

pytestmark = pytest.mark.usefixtures("near_patches")


@pytest.fixture
def restored(photo, monkeypatch):
    """The images, and the function and width of each batch that a device had room for."""
    run = calls._run

    def restore(batch_size, room=4, **options):
        def limited(batch):
            if len(batch) > room:
                raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
            ran.append((getattr(batch[0].function, "func", batch[0].function).__name__, len(batch)))
            run(batch)

        ran, images = [], [photo[top : top + 16, :16] / 255 for top in range(4)]
        masks = [np.random.default_rng(0).random((16, 16, 3)) < 0.5] * 4
        monkeypatch.setattr(calls, "_run", limited)
        results = restore_many(images, masks, method="gaussian", batch_size=batch_size, **options)
        return np.stack([result.image for result in results]), ran

    return restore


def test_a_batch_gives_what_single_calls_give(restored):
    (alone, singly), (together, batches) = (
        restored(size, settings={"patch_rounds": 1}) for size in (None, 4)
    )
    assert singly == [("smooth_fill", 1), ("refine", 1)] * 4
    assert batches == [("smooth_fill", 4), ("refine", 4)]
    assert np.abs(together - alone).mean() < 1e-4


def test_a_batch_that_runs_out_of_memory_is_halved(restored):
    (whole, _), (halved, batches) = restored(4), restored(4, room=3)
    assert batches == [("smooth_fill", 2)] * 2
    np.testing.assert_allclose(halved, whole, atol=1e-4)


def test_a_single_call_that_is_too_large_is_named(restored):
    with pytest.raises(MemoryError, match="use smaller tiles"):
        restored(4, room=0)
