"""Spares DeBERTa the work on distances that a prompt is too short to have."""

from functools import partial
from typing import Any

import torch


def trim_distances(model: Any) -> None:
    """The results stay the same. Any other model is left as it is."""
    for module in model.modules():
        if getattr(module, "share_att_key", False) and sorted(module.pos_att_type) == ["c2p", "p2c"]:
            module.disentangled_attention_bias = partial(_bias, module)


def _bias(attention: Any, query: Any, key: Any, distances: Any, table: Any, scale_factor: int) -> Any:
    """The library scores each token against all 512 distances, and copies those for each prompt of a batch."""
    heads, span, width = attention.num_attention_heads, attention.pos_ebd_size, attention.attention_head_size
    places = (distances[0] + span).clamp(0, 2 * span - 1)
    first, last = places[0, -1], places[-1, 0]
    places = places - first

    def scores(states: Any, project: Any, index: Any) -> Any:
        # An export works the whole table out once. Elsewhere the weights may be changing.
        used = project(table)[first : last + 1] if torch.jit.is_tracing() else project(table[first : last + 1])
        by_head = used.view(-1, heads, width).permute(1, 2, 0) / (width * scale_factor) ** 0.5
        found = states.view(-1, heads, states.shape[1], width) @ by_head
        return found.gather(3, index.expand(found.shape[0], heads, -1, -1))

    both = scores(query, attention.key_proj, places) + scores(key, attention.query_proj, places.T).transpose(2, 3)
    return both.flatten(0, 1)
