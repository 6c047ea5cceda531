"""One restore at a time to each output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pltd_jax.errors import InputError
from pltd_jax.io import formats


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """The system frees the claim if its process dies. Nothing of it is left behind otherwise."""
    from filelock import FileLock, Timeout

    # An ENVI pair goes by either of its names.
    is_pair = formats.named_format(output) == "envi"
    path = output.with_name(f".{output.with_suffix('.hdr').name if is_pair else output.name}.lock")
    new_folders = [folder for folder in path.absolute().parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        cause = f"another restore is writing {output}; wait for it, or choose another output."
        raise InputError(cause) from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that it is never another's
            path.unlink()
        lock.release()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


def allow_claims(count: int) -> None:
    """Each holds a file open, and the usual limit on those is lower than a large batch."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if count > soft // 2 > 0:
            wanted = soft + count
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
            )
