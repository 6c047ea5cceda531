import pytest
from hypothesis import given
from hypothesis import strategies as st

from pltd_jax import InputError
from pltd_jax.run.batching import Kind, check_memory, form_batches


@given(st.lists(st.sampled_from("abc"), max_size=40), st.integers(1, 9))
def test_every_job_is_in_one_batch_and_a_kind_has_one_width(structures, limit):
    jobs = [(index, Kind(structure, 1, True)) for index, structure in enumerate(structures)]
    batches = list(form_batches(jobs, limit))
    assert sorted((job, batch.kind) for batch in batches for job in batch.members) == jobs
    assert all(len(batch.members) <= batch.width <= limit for batch in batches)
    assert len({(batch.kind, batch.width) for batch in batches}) == len(set(structures))


def test_a_cpu_batches_small_jobs_and_runs_large_ones_alone():
    def widths(member_bytes):
        jobs = [(index, Kind("same", member_bytes, True)) for index in range(8)]
        return {batch.width for batch in form_batches(jobs, None)}

    assert widths(10**3) == {8}
    assert widths(10**8) == {1}


def test_a_fit_larger_than_the_memory_is_refused():
    with pytest.raises(InputError, match="smaller tiles"):
        check_memory(Kind("vast", 10**15, True))
