"""Each public function and solver works under jit and vmap, with the mask traced."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pltd_jax import InputError, core, draw_mask, restore, score, solvers, tokens

KEY = jax.random.key(0)
RATES = np.float32([0.3, 0.5, 0.7])
# From their usual first penalty, these would still be all zeros after so few steps.
SOLVERS = {
    **{name: {"penalty": 0.5} for name in ("tnn", "mttd", "tctv")},
    **{name: {} for name in ("ftnn", "trlrf", "fctn")},
    **{name: {"expand": 2} for name in ("hlrtf", "s2ntnn")},
    "dtr": {"width": 4, "levels": 1},
}

pytestmark = pytest.mark.usefixtures("near_patches")


@pytest.fixture(scope="module")
def truth(photo):
    return photo[:16, :16].astype(np.float32) / 255


def batched_and_singly(function, truth, masks):
    """The estimates, once their scores are shown to agree. The truth is NaN under the mask."""

    def filled(observed):
        problem = core.Problem(jnp.where(observed, truth, jnp.nan), observed)
        return jnp.where(observed, truth, function(problem))

    batch = np.asarray(jax.jit(jax.vmap(filled))(masks))
    singles = list(map(jax.jit(filled), masks))
    together, alone = ([score(truth, each).psnr for each in run] for run in (batch, singles))
    assert together == pytest.approx(alone, abs=0.05)
    assert len(set(together)) == len(masks)
    return batch


@pytest.fixture(scope="module")
def masks(truth):
    return np.asarray(
        jax.jit(jax.vmap(lambda rate: core.random_mask(KEY, truth.shape, rate)))(RATES)
    )


def test_a_mask_has_its_traced_rate(truth, masks):
    assert masks.sum(axis=(1, 2, 3)).tolist() == np.round(RATES * truth.size).tolist()
    np.testing.assert_array_equal(masks[1], core.random_mask(KEY, truth.shape, 0.5))


def test_the_smooth_fill_is_the_method_gaussian_and_the_scores_are_those_of_score(truth, masks):
    fills = batched_and_singly(core.smooth_fill, truth, masks)
    ours = jax.jit(jax.vmap(lambda each: (core.psnr(truth, each), core.ssim(truth, each))))(fills)
    expected = [score(truth, each, peak=1) for each in fills]
    assert ours[0].tolist() == pytest.approx([each.psnr for each in expected], abs=1e-3)
    assert ours[1].tolist() == pytest.approx([each.ssim for each in expected], abs=1e-4)
    restored = restore(truth, masks[1], method="gaussian").image
    assert score(truth, restored).psnr == pytest.approx(expected[1].psnr, abs=0.2)


def test_the_patches_improve_any_estimate(truth, masks):
    flat = np.broadcast_to(truth.mean(axis=(0, 1)), truth.shape)
    refined = batched_and_singly(lambda each: core.refine(each, flat, KEY, rounds=2), truth, masks)
    assert score(truth, refined[1]).psnr > score(truth, np.where(masks[1], truth, flat)).psnr + 3


def test_complete_is_what_restore_does(photo, backbone, warm_exports, monkeypatch):
    monkeypatch.setattr("pltd_jax.core.patches.SIDES", (4,))  # these masks pick no other
    truth, keys = photo[:, :32].astype(np.float32) / 255, jax.random.split(KEY, 3)
    masks = [draw_mask("random", truth.shape, 0.3, seed) for seed in range(3)]
    problems = [
        core.Problem(truth * each, each, tokens=tokens(truth * each, each, backbone=backbone))
        for each in masks
    ]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *problems)
    together, alone, restored = (
        np.array([score(truth, np.asarray(each)).psnr for each in run])
        for run in (
            jax.jit(jax.vmap(core.complete))(stacked, keys),
            map(jax.jit(core.complete), problems, keys),
            (restore(truth, each, backbone=backbone).image for each in masks),
        )
    )
    assert together == pytest.approx(alone, abs=0.05)
    assert together.mean() == pytest.approx(restored.mean(), abs=0.2)
    assert jax.eval_shape(core.complete, core.Problem(truth, masks[0]), KEY).shape == truth.shape


def test_krige_is_what_restore_does(photo):
    truth, clear = photo[:, :32, :1].astype(np.float32) / 255, np.ones((3, 32, 32, 1), bool)
    for number, mask in enumerate(clear):
        mask[4 + number : 10 + number, 5:12] = mask[20:25, 16 + number : 24 + number] = False
    kriged = batched_and_singly(lambda each: core.krige(each, KEY).estimate, truth, clear)
    ours, restored = kriged[1], restore(truth, clear[1], method="kriging").image
    assert np.linalg.norm(ours - truth) == pytest.approx(np.linalg.norm(restored - truth), rel=0.03)


def test_krige_takes_dates_and_a_reference_with_gaps(truth, small_blocks):
    values, other = truth[..., None, :], truth.mean(axis=2)
    clear, other[:3] = np.ones(values.shape, bool), np.nan
    clear[5:11, 5:11, :, 1] = False
    series = core.Problem(values * clear, clear, times=np.float32([9, 0, 20]), reference=other)
    estimate, error = map(np.asarray, core.krige(series, KEY))
    assert np.abs(estimate - values)[~clear].mean() < values[~clear].std() / 3
    np.testing.assert_array_equal(error > 0, ~clear)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_gives_in_a_batch_what_it_gives_alone(name, truth, masks):
    solver = getattr(solvers, name)(**SOLVERS[name])
    estimates = batched_and_singly(
        lambda each: core.solve(solver, each, KEY, steps=12).estimate, truth, masks
    )
    assert estimates[~masks].std() > 0


def test_a_solver_refuses_a_setting_of_another_stage():
    with pytest.raises(InputError, match="unknown setting 'patch_rounds'"):
        solvers.tnn(patch_rounds=2)
