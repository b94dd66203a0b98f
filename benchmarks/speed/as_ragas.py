"""Runs in Ragas's own environment: reads jobs from standard input, and answers with the seconds and the scores."""

import json
import sys
import time

from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from openai import AsyncOpenAI
from ragas import EvaluationDataset, RunConfig, evaluate, metrics
from ragas.llms import llm_factory

for job in map(json.loads, sys.stdin):
    server = {"base_url": job["url"], "api_key": "none", "timeout": 3600}
    # localeval switches thinking off too. Left on, it takes up all of a reply's tokens.
    plain = {"chat_template_kwargs": {"enable_thinking": False}}
    sampling = {"temperature": 0, "max_tokens": job["max_tokens"], "extra_body": plain}
    if job["json_mode"]:
        llm = llm_factory(job["model"], client=AsyncOpenAI(**server), **sampling)
    else:
        llm = ChatOpenAI(model=job["model"], **sampling, **server)
    embeddings = OpenAIEmbeddings(model="shared", check_embedding_ctx_length=False, **server)
    began = time.monotonic()
    result = evaluate(
        EvaluationDataset.from_list(job["rows"]),
        [getattr(metrics, name) for name in job["metrics"]],
        llm,
        embeddings,
        run_config=RunConfig(max_workers=job["concurrency"], timeout=3600),
        show_progress=False,
    )
    print(json.dumps([time.monotonic() - began, [float(sum(row.values())) for row in result.scores]]), flush=True)
