"""Hands tasks to a Dask scheduler."""

import pickle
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

_CONNECT_SECONDS = 10


def finishing_on_cluster(
    address: str, task: Callable[[Any, int], Arrays], shared: Any, waiting: Sequence[int]
) -> Iterator[tuple[int, Arrays]]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}': {error}") from None
    with client:
        # As a task rather than scattered data, it is made again if the worker that holds it dies.
        packed = client.submit(bytes, cloudpickle.dumps(shared), pure=False)
        numbers = {client.submit(_run, task, packed, i, pure=False): i for i in waiting}
        for future in as_completed(numbers, loop=client.loop):
            yield numbers[future], future.result()


def _run(task: Callable[[Any, int], Arrays], packed: bytes, i: int) -> Arrays:
    return task(_unpacked(packed), i)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    """Unpacking a log reads its files, so each worker does it once."""
    return pickle.loads(packed)
