"""Runs jobs on the workers of a Dask cluster, which are sent all that they need."""

import asyncio
import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pltd_jax.errors import InputError, require
from pltd_jax.run.batching import form_batches
from pltd_jax.run.execute import progress_bar
from pltd_jax.run.jobs import Job
from pltd_jax.run.workers import Outcome, perform, with_arrays

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 5
BATCHES_PER_WORKER = 2  # one under way, and one waiting
log = logging.getLogger(__name__)


@contextmanager
def connected(scheduler: "str | Client | None") -> Iterator["Client | None"]:
    """A client that the user has made stays open."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'pltd-jax[dask]'.") from None
    if isinstance(scheduler, Client):
        usable = scheduler.status == "running" and not scheduler.asynchronous
        require(usable, "the Dask client must be open, and not asynchronous.")
        yield scheduler
        return
    cause = f"the scheduler must be an address or a Dask Client, not {scheduler!r}."
    require(isinstance(scheduler, str) and scheduler, cause)
    try:
        with ThreadPoolExecutor(1) as apart:  # from any event loop that is running, as in Jupyter
            apart.submit(asyncio.run, _greet(scheduler)).result()
        client = Client(scheduler, set_as_default=False)
    except Exception as error:  # another kind of server can answer anything
        cause = f"no Dask scheduler answers at {scheduler}; give its address, as tcp://HOST:8786."
        raise InputError(cause) from error
    try:
        yield client
    finally:
        dasks = logging.getLogger("distributed.client")
        disabled, dasks.disabled = dasks.disabled, True  # it logs a lost scheduler's traceback
        try:
            client.close()
        finally:
            dasks.disabled = disabled


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that is open but is not Dask's."""
    from distributed import Security
    from distributed.comm import connect

    async with asyncio.timeout(CONNECT_SECONDS):
        line = await connect(address, **Security().get_connection_args("client"))
        await line.close()


def execute_on(
    client: "Client",
    jobs: Sequence[Job],
    cache_dir: str | Path | None,
    batch_size: int | None,
    progress: bool,
    wanted: Callable[[Job], bool],
) -> Iterator[tuple[Job, Outcome]]:
    """As `execute`. The scheduler keeps each batch until it is done, and so can send it again."""
    from distributed import as_completed

    batches = form_batches(((job, job.kind) for job in jobs), batch_size or 1)
    due = filter(None, (list(filter(wanted, batch.members)) for batch in batches))
    sent: dict[Any, list[Job]] = {}
    arrivals = as_completed(loop=client.loop)
    with progress_bar(len(jobs), progress and bool(jobs)) as bar, _in_plain_words(client):
        if jobs and not client.nthreads():
            log.warning("the Dask scheduler has no worker yet, so this waits for one.")
        try:
            while True:
                room = BATCHES_PER_WORKER * max(1, len(client.nthreads())) - len(sent)
                for members in itertools.islice(due, max(0, room)):
                    sent[future := _send(client, members, cache_dir)] = members
                    arrivals.add(future)
                if not sent:
                    return
                outcomes, members = (future := next(arrivals)).result(), sent.pop(future)
                future.release()
                bar.clear()
                yield from zip(members, outcomes, strict=True)
                bar.update(len(members))
        finally:
            for future in sent:
                future.release()


def _send(client: "Client", jobs: list[Job], cache_dir: str | Path | None) -> Any:
    import dask

    # Inside a partial, so that Dask does not search the jobs for its own collections.
    work = functools.partial(perform, with_arrays(jobs), cache_dir, len(jobs))
    # Scattered data would be spared this warning, but would die with the worker that held it.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return client.submit(work, pure=False)


@contextmanager
def _in_plain_words(client: "Client") -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    again = "The same command goes on from what was finished."
    try:
        yield
    except KilledWorker as error:
        cause = "every worker that took one of the tiles died; give them more memory or less work."
        raise ChildProcessError(f"{cause} {again}") from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ConnectionError(f"the Dask scheduler is gone, or dropped a tile. {again}") from error
