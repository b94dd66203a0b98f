"""Runs Ragas's TestsetGenerator on a folder of Markdown, and prints its rows and what they cost.

    "$(scripts/ragas-env.sh)" benchmarks/ragas_generation.py FOLDER ROWS [URL MODEL]

With no server, every request gets a short valid reply at once, so the counts hold no retry and no generated token.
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


def scripted() -> tuple[Any, Counter[str]]:
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.language_models import FakeListLLM
    from ragas.prompt import PydanticPrompt
    from ragas.testset import TestsetGenerator

    cost: Counter[str] = Counter()

    async def generate(self: Any, llm: Any, data: Any, **_: Any) -> list[Any]:
        cost.update(requests=1, characters=len(self.to_string(data)))
        said = reply(type(self).__name__, data)
        return [self.output_model(**{key: said[key] for key in self.output_model.model_fields})]

    PydanticPrompt.generate_multiple = generate
    return TestsetGenerator.from_langchain(FakeListLLM(responses=["unused"]), DeterministicFakeEmbedding(size=8)), cost


def live(url: str, model: str) -> tuple[Any, Counter[str]]:
    """With thinking off, and with more help than Ragas gives by default, since one bad reply ends its whole run."""
    import httpx
    import instructor
    from langchain_openai import OpenAIEmbeddings
    from openai import AsyncOpenAI
    from ragas.embeddings import LangchainEmbeddingsWrapper
    from ragas.llms import llm_factory
    from ragas.testset import TestsetGenerator
    from ragas.testset.persona import Persona

    cost: Counter[str] = Counter()

    async def count(response: httpx.Response) -> None:
        await response.aread()
        usage = response.json().get("usage") or {}
        cost.update(requests=1, **{key: usage.get(key, 0) for key in ("prompt_tokens", "completion_tokens")})

    server = {"base_url": url, "api_key": "none", "timeout": 10_000}
    # Ragas starts a new event loop for each stage, which a kept connection would not survive.
    http = httpx.AsyncClient(event_hooks={"response": [count]}, limits=httpx.Limits(max_keepalive_connections=0))
    # With no penalty, a small model's list of names can go on to the limit of tokens.
    plain = {"chat_template_kwargs": {"enable_thinking": False}, "frequency_penalty": 0.3}
    client = AsyncOpenAI(**server, http_client=http)
    llm = llm_factory(model, client=client, temperature=0, strict=False, extra_body=plain)
    llm.client = instructor.from_openai(client, mode=instructor.Mode.JSON_SCHEMA)
    embeddings = OpenAIEmbeddings(model="shared", check_embedding_ctx_length=False, **server)
    # A small model misspells the names of the personas that it made up itself.
    reader = Persona(name="Reader", role_description="Looks up facts on any subject.")
    return TestsetGenerator(llm, LangchainEmbeddingsWrapper(embeddings), persona_list=[reader]), cost


def main(folder: str, rows: str, *server: str) -> None:
    os.environ["RAGAS_DO_NOT_TRACK"] = "true"
    import tiktoken

    class Words:  # Stands in for the tokenizer that Ragas would download.
        def encode(self, text: str, **_: Any) -> list[str]:
            return re.findall(r"\s*\w{1,6}|\s*\W", text)

        decode = staticmethod("".join)

    tiktoken.get_encoding = lambda name: Words()
    from langchain_core.documents import Document
    from ragas import RunConfig

    generator, cost = live(*server) if server else scripted()
    documents = [Document(path.read_text(encoding="utf-8")) for path in sorted(Path(folder).glob("*.md"))]
    try:
        made = generator.generate_with_langchain_docs(documents, int(rows), run_config=RunConfig(timeout=10_000))
        for sample in made.samples:
            print(sample.eval_sample.user_input, "=>", sample.eval_sample.reference)
        print(len(made.samples), "rows")
    finally:
        print(dict(cost))


if __name__ == "__main__":
    main(*sys.argv[1:])
