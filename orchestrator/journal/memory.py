"""A journal that is kept in a list, for a study that needs no folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.journal.rows import Row


class MemoryJournal:
    """It has the methods of `storage.Journal` that a store uses."""

    def __init__(self) -> None:
        self._rows: list[Row] = []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        length = len(self._rows)
        try:
            yield
        except BaseException:
            del self._rows[length:]
            raise

    def add(self, row: Row) -> None:
        self._rows.append(row)

    def record(self, number: int) -> Row | None:
        return self._rows[min(number, len(self._rows)) - 1] if number and self._rows else None

    def read(self, after: int = 0) -> Iterator[Row]:
        return iter(self._rows[after:])

    def follow(self, last: Row) -> Iterator[Row]:
        return self.read(last.number)

    def close(self) -> None:
        pass
