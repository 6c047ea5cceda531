"""One restore at a time to each output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pltd_jax.errors import InputError
from pltd_jax.io import formats


def claim_name(output: Path) -> str:
    """An ENVI pair goes by either of its names."""
    return (output.with_suffix(".hdr") if formats.named_format(output) == "envi" else output).name


def hidden_beside(output: Path, kind: str) -> Path:
    """Where a run keeps something until the output is written."""
    return output.with_name(f".{output.name}.{kind}")


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """The system frees the claim if its process dies. Nothing of it is left behind otherwise."""
    from filelock import FileLock, Timeout

    path = hidden_beside(output.with_name(claim_name(output)), "lock")
    if path.is_symlink() or (path.exists() and (path.is_dir() or path.stat().st_size)):
        raise InputError(f"{path} is in the way of the output's lock; choose another output.")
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
