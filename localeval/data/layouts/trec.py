"""TREC runs, and TREC's and BEIR's judgments of relevance. Each query becomes a row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from localeval.data.layouts.layout import Layout
from localeval.data.records import Record, grouped


def _rows(field: str, keys: tuple[str, str, str], records: Iterator[Record]) -> Iterator[Record]:
    query, document, number = keys

    def lines() -> Iterator[tuple[str, tuple[str, int, str, str, float]]]:
        for record in records:
            # A broken line fails its query, whose score would otherwise be wrong without a sign.
            name = str(record.values.get(query, next(iter(str(record.values.get("unread_line")).split()), ""))).strip()
            try:
                value = math.nan if record.error else float(record.values[number])
            except (KeyError, TypeError, ValueError):
                value = math.nan
            yield name, (record.origin, record.number, name, str(record.values.get(document)).strip(), value)

    for group in grouped(lines()):
        origin, first, name, *_ = group[0]
        row = Record({"id": name}, origin, first)
        if broken := next((line for line in group if not math.isfinite(line[4])), None):
            yield replace(row, number=broken[1], error=f"a line of the query {name} lacks a number in its place")
            continue
        if field == "retrieved_context_ids":  # As trec_eval does it: by score and then by id, and never by rank.
            row.values[field] = [line[3] for line in sorted(group, key=lambda line: (line[4], line[3]), reverse=True)]
        else:
            row.values[field] = {line[3]: line[4] for line in group}
        yield row


def _layout(name: str, field: str, keys: tuple[str, str, str], *others: str) -> Layout:
    return Layout(name, lambda values: {*values} == {*keys, *others}, rows=partial(_rows, field, keys))


RUN = _layout("a TREC run", "retrieved_context_ids", ("query_id", "doc_id", "score"), "iteration", "rank", "run_tag")
QRELS = _layout("TREC qrels", "reference_context_ids", ("query_id", "doc_id", "relevance"), "iteration")
BEIR = _layout("BEIR qrels", "reference_context_ids", ("query-id", "corpus-id", "score"))
