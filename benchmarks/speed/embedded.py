"""Times the embedded judge beside a plain loop that puts the same prompts to the same model in float32, one at a time.

python benchmarks/speed/embedded.py DATA.jsonl -m METRIC --limit N
"""

import argparse
import time
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM

from localeval import evaluate
from localeval.hub.weights import Weights
from localeval.inference.hardware import torch_device
from localeval.inference.torch_cpu import Int7Linear, float_linear
from localeval.judges.catalogue import EMBEDDED_JUDGE, catalogue
from localeval.judges.verifier.formats import TextToText
from localeval.utils.clock import work_clock


def matrix_rate(dtype: str) -> float:
    """The best of several tries, in operations a second, on the shape of the model's own products."""
    rows, weight = (
        torch.randn(count, 1024).to(torch.int8 if dtype == "int8" else torch.float32) for count in (512, 3072)
    )
    products = {"int8": lambda: torch._int_mm(rows, weight.T), "float32": lambda: float_linear(weight, None, rows)}
    product = products.get(dtype) or partial(Int7Linear(weight), rows)
    times = []
    for _ in range(40):
        began = time.perf_counter()
        product()
        times.append(time.perf_counter() - began)
    return 2 * 512 * 1024 * 3072 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--metric", "-m", default="correctness")
    parser.add_argument("--limit", type=int, default=50)
    options = parser.parse_args()

    asked: list[tuple[Any, list[float]]] = []
    run = TextToText._run

    def noting(self: TextToText, jobs: list[Any]) -> Any:
        asked.extend(zip(jobs, found := run(self, jobs), strict=True))
        return found

    TextToText._run = noting
    began = work_clock.now()
    summary = evaluate(options.data, [options.metric], EMBEDDED_JUDGE, limit=options.limit, cache=False).summary
    ours = work_clock.now() - began

    device = torch_device()
    model = AutoModelForSeq2SeqLM.from_pretrained(Weights(catalogue()[EMBEDDED_JUDGE]).folder, dtype="float32").to(
        device
    )
    start = torch.zeros(1, 1, dtype=torch.long, device=device)
    with torch.inference_mode():
        model(start, decoder_input_ids=start)
        began = time.monotonic()
        exact = []
        for job, _ in asked:
            logits = model(torch.tensor([job.ids], device=device), decoder_input_ids=start).logits[0, 0]
            exact.append(logits[list(job.label_ids)].softmax(0).tolist())
        plain = time.monotonic() - began

    rows, tokens = summary["rows"], sum(len(job.ids) for job, _ in asked)
    print(f"{rows} rows, {len(asked)} prompts, {tokens} tokens")
    print(f"Embedded: {rows / ours:.2f} rows/s, {tokens / ours:.0f} tokens/s.")
    print(f"Plain loop: {rows / plain:.2f} rows/s. The embedded judge is {plain / ours:.1f} times as fast.")
    pairs = [(found[0], other[0]) for (_, found), other in zip(asked, exact, strict=True)]
    flips = sum((one >= 0.5) != (other >= 0.5) for one, other in pairs)
    print(f"Against float32: {flips} answers cross 0.5; the largest change is {max(abs(a - b) for a, b in pairs):.3f}")
    if device == "cpu":
        dtype = next(iter(summary["metrics"].values()))["signature"].partition("dtype:")[2].partition("|")[0]
        work = 2 * tokens * sum(weight.numel() for weight in model.encoder.block.parameters())
        rate = matrix_rate(dtype)
        print(f"Encoder: {work / ours / 1e9:.0f} GOP/s, {work / ours / rate:.0%} of a bare product's {rate / 1e9:.0f}")
        print(f"A bare float32 product: {matrix_rate('float32') / 1e9:.0f}")


if __name__ == "__main__":
    main()
