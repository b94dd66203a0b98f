"""Keeps a model's control tokens from taking effect when they turn up in data."""

import re
from collections.abc import Iterable

from localeval.hub.weights import Weights

# The forms in common use, for servers whose tokenizer we cannot see.
_COMMON = (
    r"<[|｜][^\s<>]{1,60}>|<[^\s<>]{1,60}[|｜]>|<</?SYS>>"
    r"|</?(?:s|bos|eos|pad|unk|mask|think|tool_call|tool_response|(?:start|end)_of_\w{1,20}|extra_id_\d+|SPECIAL_\d+)>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|THINK|CLS|SEP|PAD|UNK|MASK|gMASK)\]"
)


class SpecialTokens:
    def __init__(self, tokens: Iterable[str] = ()) -> None:
        common = re.compile(_COMMON)
        # Tokenizers also add runs of spaces and plain words, which control nothing.
        own = {token for token in tokens if re.match(r"[^\w\s]\S*\w", token) and not common.fullmatch(token)}
        self._pattern = re.compile("|".join([_COMMON, *map(re.escape, sorted(own))]))

    @classmethod
    def of(cls, weights: Weights) -> "SpecialTokens":
        added = weights.read_json("tokenizer_config.json").get("added_tokens_decoder", {}).values()
        return cls(token["content"] for token in added or weights.read_json("tokenizer.json").get("added_tokens", []))

    def escape(self, text: str) -> str:
        """`<|im_end|>` becomes `< |im_end|>`, which is plain text to a tokenizer and the same to a reader."""
        changed = 1
        while changed:
            text, changed = self._pattern.subn(lambda found: f"{found[0][0]} {found[0][1:]}", text)
        return text
