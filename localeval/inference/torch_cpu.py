"""Makes a model faster on a CPU: fused float32 layers, 8-bit matrix products, and T5 with no padding."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

_BLOCK = 64
_USUAL_LENGTH = 640
_TOKENS_AT_ONCE = 384  # So that a layer's work stays in the processor's cache.


def widen_and_tune(model: Any) -> Any:
    """Takes a model in the precision of its files, and makes it compute in float32."""
    lookup_only = _untied_embeddings(model)
    for module in model.modules():
        if module in lookup_only:
            # A table of 250,000 words stays on disk as it is, and only the rows in use are read and widened.
            module.register_forward_hook(lambda _module, _inputs, rows: rows.float())
            continue
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            if tensor.is_floating_point():
                tensor.data = tensor.data.float()
        if type(module) is torch.nn.Linear:
            module.forward = partial(float_linear, module.weight, module.bias)
        elif type(module).__name__ == "NewGELUActivation":  # The same function, in one pass over memory and not eight.
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")
    return model


def _untied_embeddings(model: Any) -> list[Any]:
    table, output = model.get_input_embeddings(), model.get_output_embeddings()
    plain = type(table) is torch.nn.Embedding and output is None
    return [table] if plain else []


@cache
def _has_onednn() -> bool:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return bool(x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise"))


def float_linear(weight: Any, bias: Any, inputs: Any) -> Any:
    """Torch's default library runs at half the speed of oneDNN on AMD processors."""
    if _has_onednn():
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def tune_frozen_layers(model: Any) -> None:
    """Lets the layers that training leaves as they are use `float_linear`, which has no gradient of its own."""
    for module in model.modules():
        if type(module) is torch.nn.Linear and not module.weight.requires_grad:
            module.forward = partial(_FrozenLinear.apply, module.weight, module.bias)


class _FrozenLinear(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, weight: Any, bias: Any, inputs: Any) -> Any:
        context.weight = weight
        return float_linear(weight, bias, inputs)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[None, None, Any]:
        return None, None, float_linear(context.weight.T, None, gradient)


@cache
def rotation(size: int) -> Any:
    """An orthogonal Hadamard matrix."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(size)


def _scaled(rows: Any, levels: int = 127) -> tuple[Any, Any]:
    """The rows, rotated and stretched to reach plus or minus `levels`, and the scale of each."""
    block = math.gcd(rows.shape[1], _BLOCK)
    rotated = torch.ops.mkldnn._linear_pointwise(rows.reshape(-1, block), rotation(block), None, "none", [], "")
    rotated = rotated.view(rows.shape)
    scales = torch.maximum(rotated.amax(1, keepdim=True), -rotated.amin(1, keepdim=True)).clamp_min_(1e-20) / levels
    return rotated.div_(scales), scales


def _quantised(rows: Any, levels: int = 127) -> tuple[Any, Any]:
    scaled, scales = _scaled(rows, levels)
    return scaled.round_().to(torch.int8), scales


class Int8Linear:
    """Multiplies matrices in 8-bit integers, four times as fast as in float32 on a processor with VNNI.

    Three things keep the error small, where plain int8 changes verdicts. Each token has its own scale, so the rest of
    its batch cannot affect it. Each weight row has its own scale. And both sides are first rotated, which leaves their
    product as it is but spreads the few huge features that transformers have over many.
    """

    def __init__(self, weight: Any) -> None:
        self._weight, scales = _quantised(weight.float())
        self._scales = scales.T

    def __call__(self, rows: Any) -> Any:
        integers, scales = _quantised(rows)
        return torch._int_mm(integers, self._weight.T).float().mul_(self._scales).mul_(scales)


class Int7Linear:
    """As `Int8Linear`, for AVX2 alone. That adds two products in 16 bits, so the weights give up one bit."""

    def __init__(self, weight: Any) -> None:
        integers, scales = _quantised(weight.float(), levels=63)
        packed = torch.ops.onednn.qlinear_prepack(integers, [_TOKENS_AT_ONCE, weight.shape[1]])
        self._weight = packed, scales.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Any) -> Any:
        scaled, scales = _scaled(rows)
        unsigned = scaled.add_(128.5).to(torch.uint8)
        unchanged: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")
        return torch.ops.onednn.qlinear_pointwise(unsigned, 1.0, 128, *self._weight, None, *unchanged).mul_(scales)


class PackedT5:
    """Takes over a transformers model's encoder. The model itself can still decode what this has encoded."""

    def __init__(self, model: Any, dtype: str) -> None:
        self._model = model
        self._heads = model.config.num_heads
        kinds: dict[str, Any] = {"int8": Int8Linear, "int7": Int7Linear}
        linear = kinds.get(dtype) or (lambda one: partial(float_linear, one, None))
        self._position_bias = model.encoder.block[0].layer[0].SelfAttention.compute_bias
        self._usual_bias = self._position_bias(_USUAL_LENGTH, _USUAL_LENGTH)
        self._layers = [_EncoderLayer(block, linear) for block in model.encoder.block]

    def encode(self, prompts: Sequence[Sequence[int]]) -> list[Any]:
        """Each prompt's hidden states."""
        groups: list[list[Sequence[int]]] = [[]]
        for prompt in prompts:
            if sum(map(len, groups[-1])) >= _TOKENS_AT_ONCE:
                groups.append([])
            groups[-1].append(prompt)
        return [states for group in groups for states in self._encode(group)]

    def first_logits(self, encoded: Sequence[Any], tokens: Sequence[Sequence[int]]) -> list[Any]:
        """For each prompt, the logits that its own few tokens have as the first of the reply."""
        model, decoder = self._model, self._model.decoder
        states = decoder.embed_tokens(torch.full((len(encoded),), model.config.decoder_start_token_id))
        for own, cross, feed_forward in (block.layer for block in decoder.block):
            # A lone token attends to itself and nothing else.
            states = states + own.SelfAttention.o(own.SelfAttention.v(own.layer_norm(states)))
            states = feed_forward(states + self._attend(cross.EncDecAttention, cross.layer_norm(states), encoded))
        states = decoder.final_layer_norm(states)
        if getattr(model.config, "scale_decoder_outputs", model.config.tie_word_embeddings):
            states = states * model.config.d_model**-0.5
        return [model.lm_head.weight[list(own)] @ state for state, own in zip(states, tokens, strict=True)]

    def _encode(self, prompts: Sequence[Sequence[int]]) -> Sequence[Any]:
        lengths = [len(prompt) for prompt in prompts]
        biases = [self._bias(length).contiguous() for length in lengths]
        states = self._model.encoder.embed_tokens(torch.tensor(list(chain(*prompts))))
        for layer in self._layers:
            attended = []
            for one, bias in zip(layer.project(layer.first_norm(states)).split(lengths), biases, strict=True):
                query, key, value = one.view(1, len(one), 3, self._heads, -1).permute(2, 0, 3, 1, 4)
                mixed = scaled_dot_product_attention(query, key, value, bias, scale=1.0)
                attended.append(mixed.transpose(1, 2).reshape(len(one), -1))
            states += layer.merge(torch.cat(attended))
            states += layer.feed_forward(layer.second_norm(states))
        return list(self._model.encoder.final_layer_norm(states).split(lengths))

    def _bias(self, length: int) -> Any:
        return (
            self._position_bias(length, length) if length > _USUAL_LENGTH else self._usual_bias[..., :length, :length]
        )

    def _attend(self, attention: Any, states: Any, encoded: Sequence[Any]) -> Any:
        """With one query, it is far cheaper to project it backwards than to project every token of the prompt."""
        keys, values = (matrix.weight.view(self._heads, -1, states.shape[1]) for matrix in (attention.k, attention.v))
        queries = attention.q(states).view(len(states), self._heads, -1).transpose(0, 1).bmm(keys).transpose(0, 1)
        mixed = [(query @ prompt.T).softmax(1) @ prompt for query, prompt in zip(queries, encoded, strict=True)]
        return attention.o(torch.stack(mixed, 1).bmm(values.transpose(1, 2)).transpose(0, 1).flatten(1))


class _EncoderLayer:
    def __init__(self, block: Any, linear: Callable[[Any], Callable[[Any], Any]]) -> None:
        attention, dense = block.layer[0].SelfAttention, block.layer[1].DenseReluDense

        def taken(*modules: Any) -> Callable[[Any], Any]:
            made = linear(torch.cat([module.weight.detach() for module in modules]))
            for module in modules:
                module.weight.data = torch.empty(0)  # Frees the original.
            return made

        self.first_norm, self.second_norm = (partial(_norm, part.layer_norm) for part in block.layer)
        self.project, self.merge = taken(attention.q, attention.k, attention.v), taken(attention.o)
        self._gated, self._activation = hasattr(dense, "wi_0"), dense.act
        self._widen = taken(dense.wi_0, dense.wi_1) if self._gated else taken(dense.wi)
        self._narrow = taken(dense.wo)

    def feed_forward(self, states: Any) -> Any:
        wide = self._widen(states)
        if not self._gated:
            return self._narrow(self._activation(wide))
        gate, value = wide.chunk(2, 1)
        return self._narrow(self._activation(gate.contiguous()).mul_(value))


def _norm(module: Any, states: Any) -> Any:
    squares = torch.linalg.vector_norm(states, dim=1, keepdim=True).square_().div_(states.shape[1])
    return (states * squares.add_(module.variance_epsilon).rsqrt_()).mul_(module.weight)
