"""Devices that run short of memory, played by mocks."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

from pltd_jax import InputError, restore, restore_many
from pltd_jax.cli.process import tune_process
from pltd_jax.core import Problem
from pltd_jax.methods.classical.tnn import Tnn
from pltd_jax.recipes.task import Fit
from pltd_jax.run import host_memory, loop, memory
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.elastic import ElasticRun

IMAGES = np.random.default_rng(0).random((3, 6, 5, 2), np.float32)
STEPS = 40


def fits():
    problems = (Problem(image * (image > 0.3), image > 0.3) for image in IMAGES)
    return [Fit(Tnn(steps=STEPS, tolerance=0.0), each, 0, STEPS) for each in problems]


def finish(run):
    while not run.finished:
        run.advance()
    run.deliver()


@pytest.fixture(scope="module")
def expected():
    finish(ElasticRun(members := fits(), 3))
    return members


def assert_same(members, expected):
    for fit, other in zip(members, expected, strict=True):
        np.testing.assert_allclose(fit.estimate, other.estimate, atol=1e-4)
        np.testing.assert_allclose(fit.history, other.history, atol=1e-5)


@pytest.fixture
def exhaust(monkeypatch):
    """Fails batches of several fits from a step on, and lists the calls that succeed."""

    def install(step, donated=False, most=1):
        calls, advance = [], loop.BatchedRun.advance

        def failing(run):
            if run.step >= step and run._width > most:
                for leaf in jax.tree.leaves(run._states) if donated else ():
                    leaf.delete()
                raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
            calls.append((run._width, run.step))
            return advance(run)

        monkeypatch.setattr(loop.BatchedRun, "advance", failing)
        return calls

    return install


@pytest.mark.parametrize(
    ("step", "donated", "again"), [(0, False, 0), (20, False, 20), (20, True, 0)]
)
def test_a_batch_is_halved_and_gives_the_same(expected, exhaust, step, donated, again):
    calls = exhaust(step, donated)
    finish(ElasticRun(members := fits(), 3))
    assert_same(members, expected)
    assert sorted(at for width, at in calls if width == 1) == sorted([*range(again, STEPS, 10)] * 3)


@pytest.mark.parametrize(("before", "after"), [(10, STEPS), (STEPS, 0)])
def test_a_checkpoint_suits_a_whole_batch_and_a_split_one(
    expected, exhaust, monkeypatch, tmp_path, before, after
):
    def attached():
        checkpoint = Checkpoints(tmp_path, seconds=0).of(["a", "b", "c"], 3)
        checkpoint.attach(run := ElasticRun(members := fits(), 3), "")
        return checkpoint, run, members

    exhaust(before)
    checkpoint, run, _ = attached()
    run.advance(), run.advance(), checkpoint.save_if_due()
    monkeypatch.undo()
    calls = exhaust(after, donated=True)
    _, run, members = attached()
    finish(run)
    assert_same(members, expected)
    assert {at for _, at in calls} == {20, 30}


def test_the_programs_own_analysis_sizes_the_batch(expected, exhaust, monkeypatch):
    def needed(analysis, devices, alone):
        sizes.append(analysis.argument_size_in_bytes + analysis.temp_size_in_bytes)
        memory.check_room(analysis, devices, alone)

    calls, sizes = exhaust(STEPS), []
    monkeypatch.setattr(loop, "check_room", needed)
    monkeypatch.setattr(memory, "_memory", lambda *_: (10**9, 0))
    finish(ElasticRun(members := fits(), 3))
    assert_same(members, expected)
    assert sizes[0] > 2 * sizes[-1] > IMAGES[0].nbytes
    assert {width for width, _ in calls} == {1}


def test_an_accelerator_is_held_to_its_own_limit():
    sizes = {"argument": 2, "output": 2, "alias": 1, "temp": 17, "generated_code": 0}
    analysis = SimpleNamespace(**{f"{k}_size_in_bytes": v * 10**9 for k, v in sizes.items()})

    def gpu(limit, used):
        statistics = {"bytes_limit": limit * 10**9, "bytes_in_use": used * 10**9}
        return SimpleNamespace(memory_stats=lambda: statistics)

    memory.check_room(analysis, [gpu(30, 10)], alone=False)
    memory.check_room(analysis, [gpu(30, 20)], alone=True)
    with pytest.raises(memory.TooLarge, match=r"20\.0 GB of 11\.0 GB") as refusal:
        memory.check_room(analysis, [gpu(30, 2), gpu(30, 20)], alone=False)
    assert refusal.value.share == 0.55


def test_a_single_fit_that_is_too_large_is_named(exhaust):
    exhaust(0, most=0)
    with pytest.raises(MemoryError, match="in a single fit; use smaller tiles"):
        finish(ElasticRun(fits(), 3))


def test_a_shortage_outside_the_fits_is_named_too(monkeypatch):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr("pltd_jax.methods.linear.Linear.fill", exhausted)
    with pytest.raises(MemoryError, match="use smaller tiles"):
        restore(IMAGES[0], IMAGES[0] > 0.3, method="linear")


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", "memory.max memory.current inactive_file"),
        ("0::/", "", "memory.max memory.current inactive_file"),
        (
            "4:memory:/docker/a",
            "memory",
            "memory.limit_in_bytes memory.usage_in_bytes total_inactive_file",
        ),
    ],
)
def test_a_cgroups_limit_is_the_hosts(tmp_path, monkeypatch, line, folder, names):
    limit, use, cache = names.split()
    (tmp_path / folder / "step").mkdir(parents=True)
    texts = {
        limit: "1000",
        use: "700",
        "memory.stat": f"anon 5\n{cache} 200",
        f"step/{limit}": "max",
    }
    for name, text in texts.items():
        (tmp_path / folder / name).write_text(f"{text}\n")
    (tmp_path / "cgroup").write_text(f"5:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(host_memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(host_memory, "CGROUPS", tmp_path)
    assert host_memory.host_memory() == (1000, 500)
    assert memory.device_memory(jax.devices("cpu")[0]) == 1000
    with pytest.raises(InputError, match="one fit would need"):
        restore(IMAGES[0], IMAGES[0] > 0.3, method="tnn")


def test_the_analysis_costs_no_compile():
    def note(event, seconds, fun_name="", **_):
        compiled.extend([fun_name] * event.endswith("backend_compile_duration"))

    compiled = []
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        images = IMAGES[:2, :3]
        restore_many(images, images > 0.3, method="tnn", steps=20, batch_size=1)
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert compiled.count("jit(_advance)") == 1


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("dtr", {"layers": 101}, "less than or equal to 100"),
        ("pltd", {"rank": 10**6, "terms": 1000}, "one fit would need"),
        ("pltd", {"rank": 10**5, "low_rank": "tucker"}, "one fit would need"),
        ("pltd", {"spectral_rank": 10**6, "widths": "20000"}, "one fit would need"),
        ("trlrf", {"rank": 2000}, "one fit would need"),
        ("fctn", {"ranks": "2000x2000x2"}, "one fit would need"),
        ("pltd", {"optimizer": "lbfgs", "optimizer.memory_size": 10**9}, "from 1 to 1000"),
        ("linear", {"steps": 10**9}, "steps=1000000000"),
    ],
)
def test_vast_counts_are_refused(method, settings, cause):
    with pytest.raises(InputError, match=cause):
        restore(IMAGES[0], IMAGES[0] > 0.3, method=method, settings=settings)


def test_too_many_processes_are_refused():
    with pytest.raises(InputError, match="from 1 to 4096"):
        Cluster("127.0.0.1:1", 10**9)


@pytest.mark.parametrize(
    ("own", "preallocates"), [("", "false"), ("XLA_CLIENT_MEM_FRACTION", None)]
)
def test_the_command_shares_the_gpu(monkeypatch, own, preallocates):
    monkeypatch.setattr("os.environ", environment := {own: "0.5"})
    monkeypatch.setattr("sys.path", [])
    monkeypatch.setattr("pltd_jax.cli.process.keep_freed_memory", lambda: None)
    tune_process()
    assert environment.get("XLA_PYTHON_CLIENT_PREALLOCATE") == preallocates
