"""What can be checked of GPUs and TPUs without one."""

import jax
import numpy as np
import pytest

from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.methods.pltd import Pltd
from pltd_jax.run.program import Inputs, Program


@pytest.mark.parametrize(
    ("platform", "target", "preset", "mixed"),
    [("gpu", "cuda", "fast", True), ("tpu", "tpu", "fast", False), ("gpu", "cuda", "paper", False)],
)
def test_the_loop_lowers(photo, platform, target, preset, mixed):
    seen = Observation.of(photo, photo > 50)
    config = Pltd.configure(seen, preset).changed({"mixed_precision": mixed})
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
