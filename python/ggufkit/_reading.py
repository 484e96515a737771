"""Brings the bytes of quantized tensors to a device, several at once and ahead of their use."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from ._folder import Source, stack_of

# More do not read the page cache any faster.
_THREADS = 8


class Reader:
    def __init__(
        self, sources: list[Source], wanted: Iterable[int], device: torch.device, pool: ThreadPoolExecutor
    ) -> None:
        # Another thread would take "cuda" for the first GPU.
        self.device = torch.empty(0, device=device).device
        self._sources = sources
        self._ahead = {number: pool.submit(self._read, number) for number in wanted}

    def take(self, number: int) -> torch.Tensor:
        """As [matrices, rows, bytes]. Nothing is kept, so a source that is taken again is read again."""
        data = self._ahead.pop(number).result() if number in self._ahead else self._read(number)

        # Its memory belongs to another thread's stream, which must not get it back while ours still reads it.
        if data.is_cuda:
            data.record_stream(torch.cuda.current_stream(self.device))
        return data

    def drop(self, number: int) -> None:
        """For a source that will not be taken after all."""
        if number in self._ahead:
            self._ahead.pop(number).cancel()

    def _read(self, number: int) -> torch.Tensor:
        return stack_of(self._sources[number].tensor).to(self.device)


@contextmanager
def reading(sources: list[Source], wanted: Iterable[int], device: torch.device) -> Iterator[Reader]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield Reader(sources, wanted, device, pool)
    finally:
        pool.shutdown(cancel_futures=True)
