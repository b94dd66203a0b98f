"""Loads transformers models into this process."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, LocalevalError, RunIncomplete, describe
from localeval.hub.trained import is_adapter
from localeval.hub.weights import Weights
from localeval.inference.hardware import WIDENED, free_memory_gb, torch_device, usable_cores
from localeval.inference.scheduling import is_out_of_memory
from localeval.utils.activity import activity
from localeval.utils.clock import work_clock

_LARGEST_SCALE = 16  # Past this, a larger batch is no faster.


@contextmanager
def loading(weights: Weights) -> Iterator[dict[str, Any]]:
    """Gives the arguments that keep a load offline. Silences the library's chatter, and words its errors."""
    folder = weights.folder
    with activity(f"Loading {weights.ref.model} on {torch_device()}"), _quietly(weights, folder) as arguments:
        yield arguments


@contextmanager
def _quietly(weights: Weights, folder: Path) -> Iterator[dict[str, Any]]:
    with work_clock.paused():
        import torch
        from transformers.utils import logging

    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with work_clock.paused(), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", FutureWarning)
            yield {"local_files_only": True, "trust_remote_code": weights.ref.trust_remote_code}
    except LocalevalError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise RunIncomplete(
                f"There is too little memory on {torch_device()} to load {weights.ref.model}. "
                "Free some, or use a smaller model."
            ) from error
        fix = f"Check that it is the right kind of model, and that its files in {folder} are whole."
        if "trust_remote_code" in str(error):
            fix = "This model runs its own code. If you trust it, pass --trust-remote-code."
        elif "CUDA" in str(error) or "NVIDIA" in str(error):
            fix = 'Run `localeval doctor` to check the GPU, or set CUDA_VISIBLE_DEVICES="" to run on the CPU.'
        raise InputError(f"Cannot load {weights.ref.model} ({describe(error)[:300]}). {fix}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_model(weights: Weights, auto_class: str, dtype: str, **options: Any) -> Any:
    base = weights.base and weights.base.folder  # Downloaded first, so that its errors keep their words.
    with loading(weights) as offline:
        import torch
        import transformers

        from localeval.inference.torch_cpu import widen_and_tune

        widen = torch_device() == "cpu" and dtype in WIDENED
        if base and is_adapter(weights):
            model = merged(auto_class, base, weights.folder, offline)
            return widen_and_tune(model) if widen else model.to(torch_device(), getattr(torch, dtype))
        model, found = getattr(transformers, auto_class).from_pretrained(
            weights.folder, dtype="auto" if widen else dtype, output_loading_info=True, **offline, **options
        )
        # The library fills in a missing head at random, and its scores would look like any others.
        if any(key.startswith(("classif", "score")) for key in found["missing_keys"]):
            raise InputError(f"{weights.ref.model} has no trained classifier. Check the model and its verifier_format.")
        return widen_and_tune(model.eval()) if widen else model.to(torch_device()).eval()


def merged(auto_class: str, base: Path, adapter: Path, offline: dict[str, Any]) -> Any:
    """In float32, since half precision would round away most of what the adapter adds."""
    import transformers
    from peft import PeftModel

    config = transformers.AutoConfig.from_pretrained(adapter, **offline)
    model_class = getattr(transformers, auto_class)
    model = model_class.from_pretrained(base, config=config, dtype="float32", ignore_mismatched_sizes=True, **offline)
    return PeftModel.from_pretrained(model, str(adapter), torch_device="cpu").merge_and_unload().eval()


def padded(sequences: list[tuple[int, ...]], pad: int, *, left: bool = False) -> dict[str, Any]:
    """A batch of token ids as a model's keyword arguments."""
    import torch

    width = max(map(len, sequences))

    def fill(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
        gap = (filler,) * (width - len(values))
        return gap + values if left else values + gap

    return {
        "input_ids": torch.tensor([fill(ids, pad) for ids in sequences], device=torch_device()),
        "attention_mask": torch.tensor([fill((1,) * len(ids), 0) for ids in sequences], device=torch_device()),
    }


def batch_tokens(on_cpu: int) -> int:
    """How many tokens a batch may hold. On a GPU that goes by the free memory, and is halved if it runs out."""
    if torch_device() == "cpu":
        return on_cpu
    free = free_memory_gb()
    return int(on_cpu * max(1, min((8 if free is None else free) / 2, _LARGEST_SCALE)))
