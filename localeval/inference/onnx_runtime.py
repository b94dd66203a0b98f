"""Runs a trained judge on any CPU, in 8-bit integers under ONNX Runtime. It is converted once, and kept."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from scipy.special import softmax

from localeval.core.errors import InputError, RunIncomplete
from localeval.core.serialization import digest
from localeval.hub.trained import adapter_digest
from localeval.hub.weights import Weights, bundled_folder
from localeval.inference.hardware import cpu_threads
from localeval.inference.torch_models import loading, merged
from localeval.utils.activity import activity
from localeval.utils.clock import work_clock

CONVERSION = 1  # A converted model's format. Raise it, and ADAPTER_VERSION, if an earlier copy would answer otherwise.

_GRAPH = "model.onnx"
_TOLERANCE = 0.001

Prompt = tuple[tuple[int, ...], tuple[int, ...]]  # Its tokens, and the segment of each.


class OnnxClassifier:
    def __init__(self, folder: Path) -> None:
        # Unless this is set before its import, the library reports to its maker.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        with work_clock.paused():
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 4
            try:
                self._session = onnxruntime.InferenceSession(folder / _GRAPH, options, ["CPUExecutionProvider"])
            except Exception as error:  # The library's errors share no narrower class.
                raise InputError(
                    f"Cannot load {folder} ({str(error)[:200]}). Delete it, to have it made again."
                ) from None
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, prompts: Sequence[Prompt]) -> list[list[float]]:
        """Each prompt runs alone on one core, so neither its batch nor the number of cores can affect it."""
        with ThreadPoolExecutor(cpu_threads()) as pool:
            return list(pool.map(self._classify, prompts[::-1]))[::-1]  # A batch has its longest last.

    def _classify(self, prompt: Prompt) -> list[float]:
        given = dict(zip(("ids", "segments"), np.array(prompt, np.int64)[:, None], strict=True))
        [logits] = self._session.run(None, {name: given[name] for name in self._inputs})
        return list(softmax(logits[0].astype(float)).tolist())


def converted(weights: Weights) -> Path:
    """The folder of a trained judge's 8-bit copy: the bundle's, or else one beside the downloaded models."""
    from huggingface_hub import constants

    assert weights.base
    name = f"int8-v{CONVERSION}-{digest([weights.base.identity, adapter_digest(weights.folder)])[:16]}"
    if bundled := bundled_folder(name):
        return bundled
    folder = Path(constants.HF_ASSETS_CACHE, "localeval", name)
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with work_clock.paused(), FileLock(folder.with_suffix(".lock")):
                if not folder.is_dir():
                    _convert(weights, folder)
    except OSError as error:
        raise RunIncomplete(
            f"Cannot keep the 8-bit copy of {weights.ref.model}: {error}. Set HF_ASSETS_CACHE to a writable folder."
        ) from None
    return folder


def _convert(weights: Weights, folder: Path) -> None:
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    (exact := draft / "float32").mkdir(parents=True)
    with activity(f"Converting {weights.ref.model} to 8 bits, once"):
        expected = _export(weights, exact / _GRAPH)
        # The export follows one prompt through the model, so it could mistake that prompt's length for a constant.
        if not np.allclose(OnnxClassifier(exact)([*expected]), [*expected.values()], atol=_TOLERANCE):
            raise InputError(f'{weights.ref.model} answers otherwise in ONNX. Set dtype = "float32" in a judge file.')
        from localeval.inference.onnx_export import quantise

        quantise(exact / _GRAPH, draft / _GRAPH)
    shutil.rmtree(exact)
    draft.rename(folder)


def _export(weights: Weights, path: Path) -> dict[Prompt, list[float]]:
    """Gives what the model itself answers to two prompts."""
    assert weights.base
    base = weights.base.folder
    with loading(weights) as offline:
        import torch

        from localeval.inference.onnx_export import Int8Table, export

        model = merged("AutoModelForSequenceClassification", base, weights.folder, offline)
        with torch.no_grad():
            model.set_input_embeddings(Int8Table(model.get_input_embeddings().weight.data))
            trials = [tuple(range(200, 200 + length)) for length in (9, 150)]
            found = {(ids, (0,) * len(ids)): model(torch.tensor([ids])).logits[0].softmax(0).tolist() for ids in trials}
        export(model, path)
    return found
