"""The passages of a collection. They wait on disk, so that its size costs little memory."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from localeval.data.documents import Chunk
from localeval.text.words import terms
from localeval.utils.sqlite import open_database, transaction

_TABLES = "CREATE TABLE chunks (number INTEGER PRIMARY KEY, id TEXT, file TEXT, title TEXT, text TEXT)"
_SEARCH_TERMS = 12


def seeded(seed: int, text: str) -> bytes:
    """A random rank that does not depend on what else there is."""
    return hashlib.blake2b(f"{seed} {text}".encode(errors="replace"), digest_size=8).digest()


class Collection:
    def __init__(self, chunks: Iterable[Chunk], seed: int) -> None:
        self._database = open_database("", [_TABLES])
        self.files: dict[str, int] = {}
        ranks: dict[bytes, tuple[int, int]] = {}  # A passage that is repeated is drawn once.
        self.size = 0
        with transaction(self._database):
            for self.size, chunk in enumerate(chunks, 1):
                texts = [
                    one.encode(errors="replace").decode() for one in (chunk.id, chunk.file, chunk.title, chunk.text)
                ]
                self._database.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", (self.size, *texts))
                file = self.files.setdefault(chunk.file, len(self.files))
                ranks.setdefault(seeded(seed, chunk.text), (file, self.size))
        drawn: Counter[int] = Counter()
        rounds = []
        for rank, (file, number) in sorted(ranks.items()):
            drawn[file] += 1
            rounds.append((drawn[file], seeded(seed, rank.hex()), number))
        self.order = [number for *_, number in sorted(rounds)]
        """At random, but with a passage of every document before a second of any."""

    def __getitem__(self, number: int) -> Chunk:
        query = "SELECT id, file, title, text FROM chunks WHERE number = ?"
        return Chunk(*self._database.execute(query, (number,)).fetchone())

    def closest(self, text: str, count: int) -> list[Chunk]:
        """By BM25 on the text's rarest terms."""
        execute = self._indexed.execute
        counts = [
            (found[0], term)
            for term in terms(text)
            for found in execute("SELECT doc FROM counts WHERE term = ?", (term,))
        ]
        if not (query := " OR ".join(f'"{term}"' for _, term in sorted(counts)[:_SEARCH_TERMS])):
            return []
        found = execute("SELECT rowid FROM search WHERE search MATCH ? ORDER BY rank, rowid LIMIT ?", (query, count))
        return [self[number] for (number,) in found.fetchall()]

    @cached_property
    def _indexed(self) -> sqlite3.Connection:
        database = self._database
        database.create_function("terms", 1, lambda text: " ".join(terms(text)))
        with transaction(database):
            database.execute("CREATE VIRTUAL TABLE search USING fts5(terms, content='', tokenize='ascii')")
            database.execute("CREATE VIRTUAL TABLE counts USING fts5vocab(search, row)")
            database.execute("INSERT INTO search (rowid, terms) SELECT number, terms(title || ' ' || text) FROM chunks")
        return database

    def close(self) -> None:
        self._database.close()
