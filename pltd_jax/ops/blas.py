"""On small products BLAS's threads gain nothing, and on a busy machine they cost 50-fold."""

import functools
import importlib
from contextlib import AbstractContextManager

import threadpoolctl


def one_blas_thread() -> AbstractContextManager[object]:
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("scipy.linalg")  # its own BLAS must be loaded to be found
    return threadpoolctl.ThreadpoolController()
