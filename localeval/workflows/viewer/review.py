"""A dataset's examples beside their sources, and the new version that a review of them makes."""

from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from localeval.core.errors import InputError
from localeval.core.serialization import to_json
from localeval.report.html import render_page
from localeval.store.datasets import Datasets, Example

PAGE_EXAMPLES = 50
_LONGEST_EDITED = 20_000
_AROUND = 600


class DatasetQuery(BaseModel):
    version: int | None = Field(None, ge=0, le=10**9)
    page: int = Field(0, ge=0, le=10**9)


class _Edit(BaseModel):
    part: Literal["inputs", "outputs"]
    key: str
    text: str = Field(max_length=_LONGEST_EDITED)


class _Decision(BaseModel):
    id: str
    decision: Literal["", "accept", "reject"]
    edits: list[_Edit] = []


class Review(BaseModel):
    version: int
    decisions: list[_Decision]


def dataset_page(store: Datasets, name: str, query: DatasetQuery) -> str:
    dataset = store.find(name)
    version, versions = dataset.version if query.version is None else query.version, store.versions(dataset)
    first = query.page * PAGE_EXAMPLES
    examples = [*map(_shown, islice(store.examples(dataset, version), first, first + PAGE_EXAMPLES))]
    total = versions[version - 1]["examples"] if version else 0
    paging = {"first": first, "page": query.page, "total": total}
    values = {"dataset": dataset, "version": version, "versions": versions, "examples": examples, **paging}
    return render_page("dataset.html", ("server.js", "review.js"), True, **values)


def save_review(store: Datasets, name: str, review: Review) -> dict[str, Any]:
    dataset = replace(store.find(name), version=review.version)
    decided = {one.id: one for one in review.decisions}
    examples = [one for one in store.examples(dataset) if one.id in decided]
    if len(examples) < len(decided):
        raise InputError(f"Version {review.version} lacks some of these examples. Reload the page.")
    kept = [_reviewed(one, decided[one.id]) for one in examples if decided[one.id].decision != "reject"]
    store.change(dataset, kept, [key for key, one in decided.items() if one.decision == "reject"], exact=True)
    return {"version": store.find(name).version}


def _reviewed(example: Example, decided: _Decision) -> Example:
    for edit in decided.edits:
        values = getattr(example, edit.part) or {}
        if not isinstance(values.get(edit.key), str) or not edit.text.strip():
            raise InputError(f"An example's {edit.key} cannot be changed to that. Write some text, or reject it.")
        values[edit.key] = edit.text.strip()
    if decided.edits or decided.decision:
        example.metadata["review"] = "edited" if decided.edits else "accepted"
    else:
        example.metadata.pop("review", None)
    return example


def _shown(example: Example) -> dict[str, Any]:
    about = example.metadata
    fields = [
        {"part": part, "key": key, "text": one if isinstance(one, str) else to_json(one)}
        | {"editable": isinstance(one, str) and len(one) <= _LONGEST_EDITED}
        for part in ("inputs", "outputs")
        for key, one in (getattr(example, part) or {}).items()
    ]
    sources = [one for one in _listed(about.get("sources")) if isinstance(one, dict) and one.get("quote")]
    return {
        "id": example.id,
        "fields": fields,
        "tags": [about[key] for key in ("kind", "review") if isinstance(about.get(key), str)],
        "decision": "accept" if about.get("review") in ("accepted", "edited") else "",
        "sources": [_in_its_passage(one, _listed(about.get("reference_contexts"))) for one in sources[:10]],
    }


def _in_its_passage(source: dict[str, Any], passages: list[Any]) -> dict[str, Any]:
    quote = str(source["quote"])
    before, _, after = next((one for one in map(str, passages) if quote in one), quote).partition(quote)
    return {"file": source.get("file", ""), "before": before[-_AROUND:], "quote": quote, "after": after[:_AROUND]}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
