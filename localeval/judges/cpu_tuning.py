"""Makes a float32 model faster and smaller on a CPU. Its results stay the same but for rounding."""

from functools import cache, partial
from typing import Any

import torch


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
