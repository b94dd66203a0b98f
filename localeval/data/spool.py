"""Keeps records on disk, to be read many times."""

import os
import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator

from localeval.data.records import Record


class Spool:
    """Its file has no name, so no copy of the rows outlives the process."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = array("q", [0])
        for record in records:
            self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(record)))
        self._file.flush()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, position: int) -> Record:
        start, end = self._ends[position], self._ends[position + 1]
        record: Record = pickle.loads(os.pread(self._file.fileno(), end - start, start))
        return record

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        self._file.close()
