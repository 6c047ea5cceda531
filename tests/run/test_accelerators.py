"""What can be checked of GPUs and TPUs without one."""

import jax
import jax.extend
import numpy as np
import pytest

from pltd_jax import core
from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.pltd import Pltd
from pltd_jax.ops import convolution
from pltd_jax.run.program import Inputs, Program

HIGH, HIGHEST = (jax.lax.Precision.HIGH,) * 2, (jax.lax.Precision.HIGHEST,) * 2


def precisions(jaxpr):
    """Of every product and convolution, however deep in loops and calls."""
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("dot_general", "conv_general_dilated"):
            origins = (frame.file_name for frame in equation.source_info.traceback.frames)
            precision = equation.params["precision"]
            # The network's layers alone ask for less, as they do in PyTorch.
            if precision != HIGH or convolution.__file__ not in origins:
                yield precision
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from precisions(inner)


@pytest.mark.parametrize(
    ("platform", "target", "preset", "mixed"),
    [("gpu", "cuda", "fast", True), ("tpu", "tpu", "fast", False), ("gpu", "cuda", "paper", False)],
)
def test_the_loop_lowers(photo, platform, target, preset, mixed):
    seen = Observation.of(photo, photo > 50)
    config = Pltd.configure(survey(seen), preset).changed({"mixed_precision": mixed})
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("batch",))
    program = Program(config.structure(), mesh, platform)
    problem = Problem(seen.values, seen.observed, np.ones((2, 3, 8), np.float32))
    member = Inputs(problem, {**config.scalars(), "steps": 5}, np.uint32(0))
    inputs = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), member)
    members = jax.eval_shape(program.start, inputs)
    exported = jax.export.export(program.advance, platforms=[target])(members, inputs, 5)
    module = exported.mlir_module()
    assert exported.platforms == (target,)
    assert "stablehlo.while" in module, "many steps in one call"
    assert "stablehlo.convolution" in module
    assert "tf.aliasing_output" in module or "jax.buffer_donor" in module
    assert "callback" not in module
    assert ("bf16" in module) == mixed
    if not mixed:
        calls = (
            program.start.trace(inputs),
            program.advance.trace(members, inputs, 5),
            program.estimate.trace(members, inputs),
        )
        assert {each for call in calls for each in precisions(call.jaxpr.jaxpr)} == {HIGHEST}


@pytest.mark.parametrize("shape", [(16, 16, 1), (16, 16, 1, 3)])
def test_kriging_asks_for_the_highest_precision(shape):
    problem = Problem(np.ones(shape, np.float32), np.ones(shape, bool), reference=np.eye(16))
    traced = jax.make_jaxpr(core.krige)(problem, jax.random.key(0))
    assert set(precisions(traced.jaxpr)) == {HIGHEST}


def batch_of(shape, **more):
    values = np.random.default_rng(0).random((2, *shape), np.float32)
    return Problem(values, values > 0.5, **more), jax.random.split(jax.random.key(0))


@pytest.mark.parametrize(
    ("function", "shape", "more"),
    [
        (core.complete, (16, 16, 3), {}),
        (core.krige, (16, 16, 1, 4), {"times": np.float32([[0, 1, 2, 3]] * 2)}),
    ],
)
def test_a_whole_recipe_lowers_to_one_program_that_never_calls_the_host(function, shape, more):
    traced = jax.jit(jax.vmap(function)).trace(*batch_of(shape, **more))
    for target in "cuda", "tpu":
        assert "callback" not in traced.lower(lowering_platforms=(target,)).as_text()


def test_a_batch_goes_from_stage_to_stage_without_a_transfer(near_patches):
    fill = jax.jit(jax.vmap(core.smooth_fill))
    refine = jax.jit(jax.vmap(lambda *each: core.refine(*each, patching=core.Patching(4))))
    problems, keys = jax.device_put(batch_of((16, 16, 3)))
    expected = refine(problems, fill(problems), keys)
    with jax.transfer_guard("disallow"):
        again = refine(problems, fill(problems), keys)
        with pytest.raises(Exception, match="Disallowed"):  # the guard is awake
            fill(batch_of((16, 16, 3))[0])
    np.testing.assert_array_equal(again, expected)
