"""One BLAS thread while cases are measured."""

import threading
from functools import cache

from threadpoolctl import ThreadpoolController


class _OneBlasThread:
    """Limits BLAS while any thread measures, since its sums depend on the number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


_controller = cache(ThreadpoolController)
ONE_BLAS_THREAD = _OneBlasThread()
