"""Converts a classifier to an ONNX graph that multiplies in 8-bit integers."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx.helper import make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

from localeval.inference.deberta import trim_distances
from localeval.inference.torch_cpu import rotation

_BLOCK = 32
_LEVELS = 63  # Of a weight. With 127, the sums overflow on a processor without VNNI.
_OPSET = 17
_EXTENSIONS = "com.microsoft"


def export(model: Any, path: Path) -> None:
    """In float32. The graph takes the `ids` and `segments` of one prompt, and gives its `logits`."""
    trim_distances(model)
    ids = torch.arange(3, 40)[None]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _OnePrompt(model).eval(),
            (ids, torch.zeros_like(ids)),
            path,
            input_names=["ids", "segments"],
            output_names=["logits"],
            dynamic_axes={"ids": {1: "tokens"}, "segments": {1: "tokens"}},
            opset_version=_OPSET,
            dynamo=False,
        )


class _OnePrompt(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, segments: Any) -> Any:
        has_segments = getattr(self.model.config, "type_vocab_size", 0) > 1
        # With no mask, the library would leave out a sliding window that the traced prompt is too short to need.
        given = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        return self.model(**given, **({"token_type_ids": segments} if has_segments else {})).logits


class Int8Table(torch.nn.Module):  # type: ignore[misc]
    """Takes the place of a model's table of words, which can be most of its size."""

    def __init__(self, weight: Any) -> None:
        super().__init__()
        scales = torch.maximum(weight.amax(1, keepdim=True), -weight.amin(1, keepdim=True)).clamp_min(1e-20) / 127
        self.register_buffer("scales", scales)
        self.register_buffer("rows", weight.div_(scales).round_().to(torch.int8))

    def forward(self, ids: Any) -> Any:
        return self.rows[ids].float() * self.scales[ids]


def quantise(source: Path, out: Path) -> None:
    """As `Int8Linear` does it. The runtime's own method has one scale for all tokens, which changes verdicts."""
    model = onnx.load(source)
    graph, matrix = model.graph, rotation(_BLOCK).numpy()
    weights = {one.name: one for one in graph.initializer}
    added = {"rotation": matrix, "blocks": np.array([-1, _BLOCK]), "step": np.float32(1 / 127), "zero": np.uint8(128)}
    added["least"] = np.float32(1e-20)
    nodes = []
    for node in graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or len(weight.dims) != 2 or weight.dims[0] % _BLOCK:
            nodes.append(node)
            continue
        (rows, name), [result] = node.input, node.output
        if not any(f"{rows}.int8" in one.output for one in nodes):
            nodes += _to_integers(rows)
        values = (matrix @ to_array(weight).reshape(-1, _BLOCK, weight.dims[1])).reshape(weight.dims)
        added[f"{name}.scales"] = scales = np.maximum(np.abs(values).max(0), 1e-20) / _LEVELS
        added[f"{name}.int8"] = (values / scales).round().astype(np.int8)
        factors = [f"{rows}.int8", f"{name}.int8", "step", f"{name}.scales", "zero"]
        nodes.append(make_node("MatMulIntegerToFloat", factors, [f"{result}.unscaled"], domain=_EXTENSIONS))
        nodes.append(make_node("Mul", [f"{result}.unscaled", f"{rows}.scales"], [result]))
    used = {name for node in nodes for name in node.input}
    kept = [one for one in weights.values() if one.name in used]
    kept += [from_array(np.asarray(value), name) for name, value in added.items()]
    graph = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    operators = [*model.opset_import, make_opsetid(_EXTENSIONS, 1)]
    model = onnx.helper.make_model(graph, opset_imports=operators, ir_version=model.ir_version)
    # Weights in a file of their own are mapped, so only the rows of the table that are in use take memory.
    onnx.save(model, out, save_as_external_data=True, location=f"{out.name}.data", size_threshold=1 << 16)


def _to_integers(rows: str) -> Iterator[Any]:
    """Rotates a layer's input, and gives each token its own scale."""

    def own(*names: str) -> list[str]:
        return [f"{rows}.{name}" for name in names]

    yield make_node("Shape", [rows], own("shape"))
    yield make_node("Reshape", [rows, "blocks"], own("blocks"))
    yield make_node("MatMul", [*own("blocks"), "rotation"], own("mixed"))
    yield make_node("Reshape", own("mixed", "shape"), own("rotated"))
    yield make_node("Abs", own("rotated"), own("sizes"))
    yield make_node("ReduceMax", own("sizes"), own("largest"), axes=[-1])
    yield make_node("Max", [*own("largest"), "least"], own("scales"))
    yield make_node("Div", own("rotated", "scales"), own("scaled"))
    yield make_node("QuantizeLinear", [*own("scaled"), "step", "zero"], own("int8"))
