"""Tunes a low-rank adapter on the upper layers of a classifier, to tell supported statements from others."""

import math
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localeval.core.errors import InputError, RunIncomplete
from localeval.hub.trained import MODEL_CARD
from localeval.hub.weights import Weights
from localeval.inference.hardware import has_fast_bfloat16, precision, torch_device
from localeval.inference.scheduling import is_out_of_memory
from localeval.inference.torch_models import loading, padded

RECIPE_VERSION = 3  # Raise it with any change here, so that no earlier checkpoint is resumed.

_RANK = 16
_BATCH = 16
_AT_ONCE_ON_CPU = 4  # A batch is read in parts, since attention over 16 long examples takes gigabytes.
_LEARNING_RATE = 5e-4
_ENOUGH_STEPS = 150  # Few examples are read several times.
_MOST_EPOCHS = 5
_CHECKPOINT_STEPS = 20
_LAYER = re.compile(r"\.(\d+)\.")


@dataclass(frozen=True)
class Encoded:
    ids: tuple[int, ...]
    segments: tuple[int, ...]
    target: float  # The probability that the statement is supported.


def planned_steps(examples: int) -> int:
    in_an_epoch = math.ceil(examples / _BATCH)
    return in_an_epoch * min(math.ceil(_ENOUGH_STEPS / in_an_epoch), _MOST_EPOCHS)


def fine_tune(
    base: Weights, examples: Sequence[Encoded], seed: int, checkpoints: Path, out: Path, on_step: Callable[[int], None]
) -> None:
    """Saves the adapter and its config in `out`. It goes on from the last whole checkpoint, if there is one."""
    model = _with_adapter(base, seed)
    from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

    config = model.get_base_model().config
    entailment = next(index for index, name in config.id2label.items() if name.lower() == "entailment")

    def collate(batch: list[Encoded]) -> dict[str, Any]:
        import torch

        inputs = padded([one.ids for one in batch], config.pad_token_id or 0)
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = padded([one.segments for one in batch], 0)["input_ids"]
        return inputs | {"labels": torch.tensor([one.target for one in batch])}

    def loss(outputs: Any, labels: Any, num_items_in_batch: Any) -> Any:
        """The labels do not say how a statement fails, so the other classes count as one."""
        import torch

        logits = outputs.logits.float()
        others = [index for index in range(logits.shape[1]) if index != entailment]
        odds = logits[:, entailment] - logits[:, others].logsumexp(1)
        return torch.nn.functional.binary_cross_entropy_with_logits(odds, labels, reduction="sum") / num_items_in_batch

    class Steps(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, _arguments: Any, state: Any, _control: Any, **_: Any) -> None:
            on_step(state.global_step)

    class ByLength(Trainer):  # type: ignore[misc]
        def _get_train_sampler(self, *_: Any) -> Any:
            return _BatchesByLength([len(one.ids) for one in examples], seed)

    steps, at_once = planned_steps(len(examples)), _AT_ONCE_ON_CPU if torch_device() == "cpu" else _BATCH
    arguments = TrainingArguments(
        str(checkpoints),
        max_steps=steps,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=_BATCH // at_once,
        learning_rate=_LEARNING_RATE,
        warmup_steps=steps // 10,
        seed=seed,
        use_cpu=torch_device() == "cpu",
        bf16=has_fast_bfloat16() if torch_device() == "cpu" else precision(None, on_gpu="bfloat16") == "bfloat16",
        save_steps=_CHECKPOINT_STEPS,
        save_total_limit=2,
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
    )
    trainer = ByLength(model, arguments, collate, list(examples), compute_loss_func=loss, callbacks=[Steps()])
    trainer.remove_callback(PrinterCallback)
    # The trainer writes its state last, so a checkpoint that has it is whole.
    whole = [path.parent for path in checkpoints.glob("checkpoint-*/trainer_state.json") if path.stat().st_size]
    try:
        trainer.train(max(map(str, whole), key=lambda name: int(name.rpartition("-")[2]), default=None))
    except Exception as error:
        if is_out_of_memory(error):
            raise RunIncomplete("There is too little memory to train. Free some, or use a smaller --base.") from error
        raise
    for adapter in model.peft_config.values():
        adapter.base_model_name_or_path = base.ref.model
        adapter.target_modules = sorted(adapter.target_modules)  # A set would be saved in any order.
    model.save_pretrained(out, save_embedding_layers=False)
    config.save_pretrained(out)
    (out / MODEL_CARD).unlink(missing_ok=True)
    for path in out.glob("*.safetensors"):  # The library makes it readable by its owner alone.
        shutil.copymode(out / "config.json", path)


class _BatchesByLength:
    """An order in which each batch holds examples of like length, so that little work goes on padding."""

    def __init__(self, lengths: Sequence[int], seed: int) -> None:
        self._lengths, self._seed, self._epoch = lengths, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._lengths)

    def __iter__(self) -> Any:
        import torch
        from transformers.trainer_pt_utils import get_length_grouped_indices

        generator = torch.Generator().manual_seed(self._seed + self._epoch)
        return iter(get_length_grouped_indices(self._lengths, _BATCH, generator=generator))


def _with_adapter(base: Weights, seed: int) -> Any:
    with loading(base) as offline:
        from peft import LoraConfig, get_peft_model
        from torch.nn import Dropout, Linear
        from transformers import AutoModelForSequenceClassification, set_seed

        from localeval.inference.deberta import trim_distances
        from localeval.inference.torch_cpu import tune_frozen_layers

        set_seed(seed)
        head = {} if entails(base) else {"id2label": {0: "not_entailment", 1: "entailment"}}
        model, found = AutoModelForSequenceClassification.from_pretrained(
            base.folder, dtype="float32", output_loading_info=True, ignore_mismatched_sizes=True, **head, **offline
        )
        trim_distances(model)
        for module in model.modules():
            if isinstance(module, Dropout):
                module.p = 0  # Its random numbers take much of a CPU's time, and a small adapter hardly overfits.
        layers = {
            name: int(number[1])
            for name, module in model.named_modules()
            if isinstance(module, Linear) and (number := _LAYER.search(name))
        }
        if not layers:
            raise InputError(f"{base.ref.model} has no layers that can be tuned. Give an encoder as --base.")
        # The lower half stays as it is, which spares the backward pass through it.
        upper = [name for name, number in layers.items() if 2 * number >= max(layers.values())]
        missing = (key.removeprefix(f"{model.base_model_prefix}.") for key in found["missing_keys"])
        fresh = sorted({"classifier", *(own.split(".")[0] for own in missing)})
        model = get_peft_model(
            model, LoraConfig(r=_RANK, lora_alpha=2 * _RANK, target_modules=upper, modules_to_save=fresh)
        )
        if torch_device() == "cpu" and not has_fast_bfloat16():
            tune_frozen_layers(model)
        return model


def entails(model: Weights) -> bool:
    """Whether a model already classifies entailment."""
    return "entailment" in (str(name).lower() for name in model.read_json("config.json").get("id2label", {}).values())
