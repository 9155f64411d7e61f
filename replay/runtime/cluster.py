"""Hands tasks to a Dask scheduler."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from replay.arrays import Arrays
from replay.errors import InputError

try:
    import cloudpickle
    from distributed import Client, as_completed
except ImportError:
    raise InputError(
        "A scheduler needs Dask: install mnl-replay with its extra 'cluster'."
    ) from None

_WAIT_SECONDS = 10


def finishing_on_cluster(
    address: str, task: Callable[[Any, int], Arrays], shared: Any, waiting: Sequence[int]
) -> Iterator[tuple[int, Arrays]]:
    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}': {error}") from None
    with client:
        # As a task rather than scattered data, it is made again if the worker that holds it dies.
        packed = client.submit(bytes, cloudpickle.dumps(shared), pure=False)
        numbers = {client.submit(_run, task, packed, i, pure=False): i for i in waiting}
        finished, deadline = (
            as_completed(numbers, loop=client.loop),
            time.monotonic() + _WAIT_SECONDS,
        )
        while not finished.is_empty():
            for future in finished.next_batch(block=False):
                yield numbers[future], future.result()
            if client.nthreads():
                deadline = time.monotonic() + _WAIT_SECONDS
            elif time.monotonic() > deadline:
                raise InputError(
                    f"The Dask scheduler at '{address}' has had no workers for {_WAIT_SECONDS} "
                    f"seconds. Start some, with: dask worker {address}"
                )
            time.sleep(0.05)


def _run(task: Callable[[Any, int], Arrays], packed: bytes, i: int) -> Arrays:
    return task(_unpacked(packed), i)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    """Unpacking a log reads its files, so each worker does it once."""
    return pickle.loads(packed)
