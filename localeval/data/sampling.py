"""Takes a repeatable random subset of a stream."""

import heapq
import pickle
import random
from collections.abc import Iterable, Iterator
from contextlib import closing

from localeval.core.database import open_database
from localeval.data.records import Record


def sample(records: Iterable[Record], count: int, seed: int) -> Iterator[Record]:
    """The rows that draw the highest numbers, in input order. With one seed, a sample holds every smaller one."""
    draw = random.Random(seed).random
    chosen: list[tuple[float, int]] = []
    with closing(open_database("", ["CREATE TABLE chosen (position INTEGER PRIMARY KEY, record BLOB)"])) as waiting:
        waiting.execute("BEGIN")
        for position, record in enumerate(records):
            entry = (draw(), position)
            if len(chosen) < count:
                heapq.heappush(chosen, entry)
            elif entry > chosen[0]:
                waiting.execute("DELETE FROM chosen WHERE position = ?", (heapq.heapreplace(chosen, entry)[1],))
            else:
                continue
            waiting.execute("INSERT INTO chosen VALUES (?, ?)", (position, pickle.dumps(record)))
        for (stored,) in waiting.execute("SELECT record FROM chosen ORDER BY position"):
            yield pickle.loads(stored)
