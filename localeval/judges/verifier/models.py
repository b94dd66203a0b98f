"""Runs a verifier's model in batches. What the model is asked, and what its scores mean, is up to its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tokenizers import Encoding, Tokenizer

from localeval.core.backend import request_context
from localeval.core.errors import InputError, RequestFailed, TooLong
from localeval.hub.trained import is_adapter
from localeval.hub.weights import Weights
from localeval.inference.hardware import WIDENED, cpu_threads, has_avx2, has_fast_int8, precision, torch_device
from localeval.inference.scheduling import Batcher
from localeval.inference.tokenizer import TokenizerCoverage, name_characters
from localeval.inference.torch_models import batch_tokens, load_model, padded
from localeval.utils.clock import work_clock

_TEXT_TO_TEXT_WINDOW = 3072  # Positions are relative, so memory sets this. Flan-T5 was tuned on up to 2,048.
_NEEDS = {
    "int8": "a trained judge on a CPU, or a T5 model on one with AVX-512 VNNI",
    "int7": "a T5 model on a CPU with AVX2",
}


class Unreadable(RequestFailed):
    """The model's tokenizer lacks some characters, so the judge tries its next model."""


class OnlyVerifies(Unreadable):
    """The model was trained to check claims and nothing else, so the judge tries its next model."""


def only_verifies(name: str) -> OnlyVerifies:
    return OnlyVerifies(f"{name} only checks claims. Use another judge for this metric, or add a second_reader")


@dataclass(frozen=True)
class Job:
    ids: tuple[int, ...]
    segments: tuple[int, ...] = ()
    label_ids: tuple[int, ...] = ()
    candidates: int = 0
    max_tokens: int = 0


class SmallModel:
    """Its tokenizer is ready at once, and its weights load with the first batch."""

    _pads_left = False

    def __init__(self, weights: Weights, dtype: str) -> None:
        self.name = weights.name
        self.coverage = TokenizerCoverage(_read_tokenizer(weights.base or weights))
        self._weights, self._dtype = weights, dtype
        self._config = (weights.base or weights).read_json("config.json")
        self._model: Any = None
        packed = is_packable(weights.read_json("config.json"))
        self._in_onnx = dtype == "int8" and is_adapter(weights)
        self._batcher: Batcher[Job, Any] = Batcher(
            self._run,
            size=lambda job: (len(job.ids) + job.max_tokens) * max(job.candidates, 1),
            tokens=batch_tokens(on_cpu=1536 * (cpu_threads() if self._in_onnx else 2 if packed else 1)),
            padded=not (self._in_onnx or (packed and torch_device() == "cpu")),
            kind=lambda job: (job.candidates, job.max_tokens),
        )

    def readable(self, parts: dict[str, str]) -> dict[str, str]:
        """The parts of a prompt, rewritten in characters that the tokenizer has. Raises `Unreadable` if it cannot."""
        texts = self.coverage.rewrite(list(parts.values()))
        if missing := self.coverage.unreadable(texts):
            raise Unreadable(
                f"No model of this judge can read {name_characters(missing)}. "
                "Remove those characters, or use a vllm: or hf: judge"
            )
        return dict(zip(parts, texts, strict=True))

    async def _submit(self, job: Job, window: int) -> Any:
        if len(job.ids) > window:
            raise TooLong(f"The prompt has {len(job.ids)} tokens, and {self.name} reads at most {window}")
        request_context.get().usage.prompt_tokens += len(job.ids)
        return await self._batcher.submit(job)

    def _inputs(self, jobs: list[Job], auto_class: str) -> dict[str, Any]:
        self._model = self._model or self._load(auto_class)
        inputs = padded([job.ids for job in jobs], self._config.get("pad_token_id") or 0, left=self._pads_left)
        if jobs[0].segments and self._config.get("type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = padded([job.segments for job in jobs], 0)["input_ids"]
        return inputs

    def _load(self, auto_class: str) -> Any:
        return load_model(self._weights, auto_class, self._dtype)

    @property
    def window(self) -> int:
        return int(self._config.get("max_position_embeddings", 512)) - 2

    def _run(self, jobs: list[Job]) -> Sequence[Any]:
        raise NotImplementedError


class TextToText(SmallModel):
    """An encoder-decoder model, such as T5."""

    def first_tokens(self, labels: Sequence[str]) -> tuple[int, ...]:
        return tuple(self.coverage.tokenizer.encode(label, add_special_tokens=False).ids[0] for label in labels)

    async def score(self, prompt: str, labels: Sequence[str]) -> list[float]:
        """Each label's probability, from one pass. The labels must begin with different tokens."""
        job = Job(tuple(self.coverage.tokenizer.encode(prompt).ids), label_ids=self.first_tokens(labels))
        return list(await self._submit(job, _TEXT_TO_TEXT_WINDOW))

    async def write(self, prompt: str, candidates: int, max_tokens: int) -> list[str]:
        """Up to `candidates` of the likeliest replies. One that reaches the token limit is left out, not cut."""
        job = Job(tuple(self.coverage.tokenizer.encode(prompt).ids), candidates=candidates, max_tokens=max_tokens)
        replies = await self._submit(job, _TEXT_TO_TEXT_WINDOW)
        request_context.get().usage.generated_tokens += sum(map(len, replies))
        return [self.coverage.tokenizer.decode(reply).strip() for reply in replies]

    def _run(self, jobs: list[Job]) -> Sequence[Any]:
        inputs = self._inputs(jobs, "AutoModelForSeq2SeqLM")
        import torch

        with torch.inference_mode():
            if is_packable(self._config) and torch_device() == "cpu" and self._dtype in WIDENED:
                return self._run_packed(jobs, inputs["attention_mask"])
            if jobs[0].candidates:
                return self._write(inputs, jobs[0])
            start = torch.full_like(inputs["input_ids"][:, :1], self._config["decoder_start_token_id"])
            logits = self._model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0]
            labels = padded([job.label_ids for job in jobs], 0)["input_ids"]
            rows = logits.gather(1, labels).float().cpu()  # One wait for the GPU, and not one for each row.
            return [row[: len(job.label_ids)].softmax(0).tolist() for row, job in zip(rows, jobs, strict=True)]

    def _run_packed(self, jobs: list[Job], mask: Any) -> Sequence[Any]:
        from torch.nn.utils.rnn import pad_sequence
        from transformers.modeling_outputs import BaseModelOutput

        encoded = self._packed.encode([job.ids for job in jobs])
        if jobs[0].candidates:
            states = BaseModelOutput(pad_sequence(encoded, batch_first=True))
            return self._write({"encoder_outputs": states, "attention_mask": mask}, jobs[0])
        return [row.softmax(0).tolist() for row in self._packed.first_logits(encoded, [job.label_ids for job in jobs])]

    @cached_property
    def _packed(self) -> Any:
        from localeval.inference.torch_cpu import PackedT5

        with work_clock.paused():
            return PackedT5(self._model, self._dtype)

    def _write(self, inputs: dict[str, Any], job: Job) -> list[list[list[int]]]:
        end = self._config["eos_token_id"]
        rows = self._model.generate(
            **inputs,
            do_sample=False,
            num_beams=job.candidates,
            num_return_sequences=job.candidates,
            max_new_tokens=job.max_tokens,
            no_repeat_ngram_size=4,
        ).tolist()
        return [
            [row[1 : row.index(end)] for row in rows[first : first + job.candidates] if end in row]
            for first in range(0, len(rows), job.candidates)
        ]


class Classifier(SmallModel):
    """A model with a head that classifies a text or a pair of texts."""

    async def classify(self, first: str, second: str | None = None, window: int | None = None) -> list[float]:
        """Each class's probability, in the order of `id2label` in the model's config."""
        encoding = self.coverage.tokenizer.encode(first, second)
        return list(await self._submit(Job(tuple(encoding.ids), tuple(encoding.type_ids)), window or self.window))

    def _run(self, jobs: list[Job]) -> Sequence[Any]:
        if self._in_onnx:
            from localeval.inference.onnx_runtime import OnnxClassifier, converted

            self._model = self._model or OnnxClassifier(converted(self._weights))
            return list(self._model([(job.ids, job.segments) for job in jobs]))
        inputs = self._inputs(jobs, "AutoModelForSequenceClassification")
        import torch

        with torch.inference_mode():
            return list(self._model(**inputs).logits.float().softmax(1).tolist())


class TokenClassifier(SmallModel):
    """A model with a head that classifies each token."""

    async def classify(self, first: str, second: str | None, window: int) -> tuple[Encoding, list[list[float]]]:
        """The tokens, and each class's probability for each."""
        encoding = self.coverage.tokenizer.encode(first, second)
        return encoding, await self._submit(Job(tuple(encoding.ids), tuple(encoding.type_ids)), window)

    def _run(self, jobs: list[Job]) -> Sequence[Any]:
        inputs = self._inputs(jobs, "AutoModelForTokenClassification")
        import torch

        with torch.inference_mode():
            rows = self._model(**inputs).logits.float().softmax(2).tolist()
        return [row[: len(job.ids)] for row, job in zip(rows, jobs, strict=True)]


class Encoder(SmallModel):
    """Gives the mean of a text's hidden states at one layer."""

    def __init__(self, weights: Weights, dtype: str, layer: int) -> None:
        super().__init__(weights, dtype)
        self._layer = layer

    async def encode(self, text: str) -> list[float]:
        ids = self.coverage.tokenizer.encode(self.readable({"text": text})["text"]).ids
        return list(await self._submit(Job(tuple(ids)), self.window))

    def _run(self, jobs: list[Job]) -> Sequence[Any]:
        inputs = self._inputs(jobs, "AutoModel")
        import torch

        with torch.inference_mode():
            states = self._model(**inputs, output_hidden_states=True).hidden_states[self._layer].float()
            mask = inputs["attention_mask"][:, :, None]
            return list(((states * mask).sum(1) / mask.sum(1)).tolist())


def _read_tokenizer(weights: Weights) -> Tokenizer:
    path = weights.folder / "tokenizer.json"
    try:
        with work_clock.paused():
            tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(
            f"Cannot read tokenizer.json of {weights.ref.model} ({error}). Save its tokenizer again with transformers."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def is_packable(config: dict[str, Any]) -> bool:
    return config.get("model_type") == "t5" and not _classifies(config)


def verifier_precision(asked: str | None, weights: Weights) -> str:
    integers = _integer_precisions(weights) if torch_device() == "cpu" else []
    if asked in _NEEDS and asked not in integers:
        raise InputError(f"dtype {asked} needs {_NEEDS[asked]}. Leave dtype out.")
    return asked or next(iter(integers), None) or precision(None, on_gpu="bfloat16")  # T5 overflows in float16.


def _integer_precisions(weights: Weights) -> list[str]:
    """Those that this CPU has for a model, the best first."""
    if is_adapter(weights):
        return ["int8"]
    possible = ["int8"] * has_fast_int8() + ["int7"] * has_avx2()
    # Flan-T5 is known by name, so that work which needs no model, such as a split, downloads none.
    named = weights.ref.model.startswith("google/flan-t5-")
    return possible if possible and (named or is_packable(weights.read_json("config.json"))) else []


def _classifies(config: dict[str, Any]) -> bool:
    return any("Classification" in name for name in config.get("architectures", ()))


def is_text_to_text(config: dict[str, Any]) -> bool:
    return bool(config.get("is_encoder_decoder")) and not _classifies(config)
