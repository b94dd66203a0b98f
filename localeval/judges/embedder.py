"""Embeddings from sentence-transformers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from localeval.core.errors import RequestFailed
from localeval.core.requests import Embed, Request
from localeval.core.signature import Signature
from localeval.judges.hardware import precision, torch_device
from localeval.judges.legibility import Legibility, name_characters
from localeval.judges.scheduling import Batcher, Once, off_loop, together
from localeval.judges.settings import Settings
from localeval.judges.torch_models import batch_tokens, loading
from localeval.judges.vectors import unit_vector
from localeval.judges.weights import Weights

ADAPTER_VERSION = "1"  # Raise it with any change here that can change a vector.

_MOST_UNREADABLE = 0.2
_LONGEST_PIECE = 2048


@dataclass(frozen=True)
class _Piece:
    text: str
    tokens: int


class Embedder:
    def __init__(self, settings: Settings) -> None:
        self._weights = Weights(settings)
        self._dtype = precision(settings.dtype, on_gpu="float16")
        self._legibility = Once(lambda: off_loop(self._load))
        self._batcher: Batcher[_Piece, Any] = Batcher(
            self._encode, lambda piece: piece.tokens + 2, batch_tokens(on_cpu=4096)
        )
        self._model: Any = None
        self._room = 0

    def fingerprint(self, templates: Iterable[str] = ()) -> Signature:
        return {"embedder": f"{self._weights.identity},{self._dtype},v{ADAPTER_VERSION}"}

    async def answer(self, request: Request) -> Any:
        """The mean of the vectors of a text's pieces, weighted by their length."""
        assert isinstance(request, Embed)
        # The model's tokenizer has state, so it is used only on the thread that encodes.
        pieces = await off_loop(self._pieces, await self._legibility.get(), request.text)
        vectors = await together(map(self._batcher.submit, pieces))
        return unit_vector(sum(vector * max(piece.tokens, 1) for vector, piece in zip(vectors, pieces, strict=True)))

    async def close(self) -> None:
        self._legibility.reset()
        self._model = None

    def _pieces(self, legibility: Legibility, text: str) -> list[_Piece]:
        legibility.tokenizer.no_truncation()
        [text] = legibility.rewrite([text])
        unreadable = legibility.unreadable([text])
        # To a model that cannot read them, any two texts look the same.
        if sum(map(text.count, unreadable)) > _MOST_UNREADABLE * len(text):
            raise RequestFailed(
                f"{self._weights.name} cannot read {name_characters(unreadable)}. Use another --embedder"
            )
        offsets = legibility.tokenizer.encode(text, add_special_tokens=False).offsets
        if len(offsets) <= self._room:
            return [_Piece(text, len(offsets))]
        # A piece that starts inside a word may take a few more tokens than it did in the whole.
        count = -(-len(offsets) // (self._room - 4))
        cuts = [0, *(offsets[len(offsets) * number // count][0] for number in range(1, count)), len(text)]
        return [_Piece(text[start:end], len(offsets) // count) for start, end in pairwise(cuts)]

    def _load(self) -> Legibility:
        with loading(self._weights) as offline:
            from sentence_transformers import SentenceTransformer

            self._model = SentenceTransformer(
                str(self._weights.folder), device=torch_device(), model_kwargs={"dtype": self._dtype}, **offline
            )
            legibility = Legibility(self._model.tokenizer.backend_tokenizer)
        prefix = self._model.prompts.get(self._model.default_prompt_name) or ""
        window = min(self._model.max_seq_length or _LONGEST_PIECE, _LONGEST_PIECE)
        self._room = window - len(legibility.tokenizer.encode(prefix).ids)
        return legibility

    def _encode(self, pieces: list[_Piece]) -> list[Any]:
        texts = [piece.text for piece in pieces]
        vectors = self._model.encode(texts, batch_size=len(texts), normalize_embeddings=True, show_progress_bar=False)
        return list(vectors.astype("float32"))
