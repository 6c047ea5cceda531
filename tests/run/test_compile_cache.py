"""Compiled code is kept for the library too, and a user's own cache is left alone."""

import os
import subprocess
import sys

SCRIPT = """
import sys, jax, numpy, pltd_jax
before = dict(jax.config.values)
image = numpy.random.default_rng(0).random((8, 8))
pltd_jax.restore(image, image > 0.3, method="gaussian", cache_dir=sys.argv[1])
assert dict(jax.config.values) == before
"""


def restore_with(folder, **variables):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    subprocess.run([sys.executable, "-c", SCRIPT, folder], env=plain | variables, check=True)


def test_the_library_keeps_compiled_code_and_mends_its_folder(tmp_path):
    (folder := tmp_path / f"compiled-{os.getuid()}").mkdir()
    (folder / "orphan-cache").touch()
    restore_with(tmp_path)
    assert list(folder.glob("*smooth_fill*-cache"))
    assert not (folder / "orphan-cache").exists()
    assert folder.stat().st_mode & 0o777 == 0o700


def test_the_users_own_cache_is_used_as_it_is(tmp_path):
    own = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    restore_with(tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own"), **own)
    assert list(tmp_path.glob("own/*smooth_fill*"))
    assert not list(tmp_path.glob("compiled-*"))
