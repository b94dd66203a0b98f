"""Counts the requests that Ragas's TestsetGenerator makes for a folder of Markdown. No model is asked.

    "$(scripts/ragas-env.sh)" benchmarks/ragas_generation.py FOLDER ROWS

Every request gets a short valid reply at once, so the counts hold no retry, and the replies' tokens are not counted.
"""

import os
import re
import sys
import zlib
from collections import Counter
from pathlib import Path
from typing import Any


def reply(prompt: str, data: Any) -> dict[str, Any]:
    text = getattr(data, "text", "")
    names = [*dict.fromkeys(re.findall(r"[A-Z][a-z]+(?: [A-Z][a-z]+)+", text))][:10] or ["None"]
    themes = getattr(data, "themes", [])
    return {
        "text": text[:400],
        "headlines": re.findall(r"^## (.*)", text, re.MULTILINE)[:5],
        "output": names,
        "entities": names,
        "score": 4,
        "name": f"Reader {zlib.crc32(text.encode()) % 100}",
        "role_description": "Wants to know the facts.",
        "mapping": {one.name: themes for one in getattr(data, "personas", [])},
        "combinations": [[one[0] for one in getattr(data, "lists_of_concepts", []) if one]],
        "query": f"What is known of {prompt}?",
        "answer": "That it is so.",
    }


def main(folder: str, rows: str) -> None:
    os.environ["RAGAS_DO_NOT_TRACK"] = "true"
    import tiktoken

    class Words:  # Stands in for the tokenizer that Ragas would download.
        def encode(self, text: str, **_: Any) -> list[str]:
            return re.findall(r"\s*\w{1,6}|\s*\W", text)

        decode = staticmethod("".join)

    tiktoken.get_encoding = lambda name: Words()
    from langchain_core.documents import Document
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.language_models import FakeListLLM
    from ragas.prompt import PydanticPrompt
    from ragas.testset import TestsetGenerator

    requests: Counter[str] = Counter()
    characters: Counter[str] = Counter()

    async def generate(self: Any, llm: Any, data: Any, **_: Any) -> list[Any]:
        name = type(self).__name__
        requests[name] += 1
        characters[name] += len(self.to_string(data))
        return [self.output_model(**{key: reply(name, data)[key] for key in self.output_model.model_fields})]

    PydanticPrompt.generate_multiple = generate
    documents = [Document(path.read_text(encoding="utf-8")) for path in sorted(Path(folder).glob("*.md"))]
    generator = TestsetGenerator.from_langchain(FakeListLLM(responses=["unused"]), DeterministicFakeEmbedding(size=8))
    made = generator.generate_with_langchain_docs(documents, int(rows))
    print(f"{len(made.samples)} rows, {requests.total()} requests, {characters.total()} characters: {dict(requests)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
