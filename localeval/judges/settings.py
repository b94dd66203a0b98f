"""The schema of a catalogue entry, which is also that of a user's own judge or embedder file."""

from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from localeval.core.errors import InputError
from localeval.hub.weights import ModelRef, Weights
from localeval.utils.config import read_toml, validated

FORMAT = 1

_KINDS_BY_KEY = {
    "url": ("url",),
    "revision": ("vllm", "hf", "verifier", "embedder"),
    "dtype": ("vllm", "hf", "verifier", "embedder"),
    "context_window": ("vllm", "url", "hf"),
    "thinking": ("vllm", "url"),
    "joint_verdicts": ("vllm", "url"),
    "second_reader": ("verifier",),
    "verifier_format": ("verifier",),
    "base_model": ("verifier",),
    "base_revision": ("verifier",),
    "max_evidence": ("vllm", "url", "hf", "verifier", "cascade"),
    "judges": ("cascade",),
    "doubt": ("cascade",),
    "prefix": ("embedder",),
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Needs(_Table):
    """The least hardware for a model. With no GPUs, `memory_gb` is main memory; otherwise it is that of each GPU."""

    gpus: int = 0
    memory_gb: float = 0
    compute_capability: float = 0


class Reader(ModelRef):
    """A model and, if it is a verifier, the name of its format."""

    verifier_format: str | None = None


class Settings(Reader):
    format: int = 1  # What a file without one means, for good.
    kind: Literal["vllm", "url", "hf", "verifier", "cascade", "embedder"]

    url: str | list[str] | None = None  # Several are replicas of one model.
    dtype: Literal["float32", "float16", "bfloat16", "int8", "int7"] | None = None
    context_window: int | None = Field(default=None, ge=1024)
    thinking: bool = False
    fast: bool = False
    joint_verdicts: bool = False
    judges: list[str] = Field(default=[])  # A cascade's two.
    doubt: tuple[float, float] = (0.1, 0.9)
    engine: dict[str, Any] = Field(default={})
    second_reader: Reader | None = None
    prompts: str | None = None
    prefix: str | None = None  # Goes before each text that is embedded.
    prompt_version: int | None = None
    concurrency: int | None = Field(default=None, ge=1)
    max_evidence: int | None = Field(default=None, ge=1, strict=True)

    # These describe a model and change nothing that it answers.
    spec: str = Field(default="", exclude=True)  # What the user called it.
    fill_gpus: bool = Field(default=False, exclude=True)  # `auto` runs a copy on each GPU that it finds.
    trained_for: list[str] = Field(default=[], exclude=True)  # The metrics of a judge from `localeval train`.
    description: str = ""
    languages: str = ""
    needs: Needs = Needs()
    auto_rank: int | None = None
    measured: dict[str, str] = Field(default={})
    published: dict[str, str] = Field(default={})  # Figures that others report.

    @property
    def is_embedder(self) -> bool:
        return self.kind == "embedder"

    @property
    def is_cascade(self) -> bool:
        return self.kind == "cascade"

    @property
    def is_remote(self) -> bool:
        """Whether the model runs in a server that localeval did not start."""
        return self.kind == "url"

    @property
    def needs_vllm(self) -> bool:
        return self.kind == "vllm"

    @property
    def has_weights(self) -> bool:
        """Whether it loads model files itself. A cascade's stages have their own settings."""
        return not (self.is_remote or self.is_cascade)

    @property
    def model_refs(self) -> list[Reader]:
        """The models that it loads."""
        return [ref for ref in (self, self.second_reader) if ref and self.has_weights]

    @property
    def option(self) -> str:
        """The command-line option that names it."""
        return "--embedder" if self.is_embedder else "--judge"


def make_settings(values: dict[str, Any], source: str) -> Settings:
    settings = validated(Settings, values, source)
    required = "url" if settings.is_remote else "model"
    if settings.is_cascade:
        if len(settings.judges) != 2 or not 0 <= settings.doubt[0] <= 0.5 <= settings.doubt[1] <= 1:
            raise InputError(
                f"{source} needs two judges, as in cascade:embedded,qwen3-8b, and a doubt on both sides of 0.5."
            )
    elif not getattr(settings, required):
        raise InputError(f'{source} names no {required}. Add one, as in vllm:ORG/NAME or {required} = "...".')
    if settings.engine and not (settings.needs_vllm or settings.is_cascade):
        raise InputError(f"Engine options apply to a vllm: judge, and {source} is not one. Leave them out.")
    if settings.dtype in ("int8", "int7") and settings.kind != "verifier":
        raise InputError(
            f"{source}: dtype {settings.dtype} is for a verifier. For vLLM, set the engine option quantization."
        )
    for key, kinds in _KINDS_BY_KEY.items():
        if settings.kind not in kinds and getattr(settings, key) != Settings.model_fields[key].default:
            raise InputError(f"{source}: {key} is for the kind {' or '.join(kinds)}, not {settings.kind}. Take it out.")
    return settings


def read_settings(path: Path) -> Settings:
    values = read_toml(path, FORMAT)
    for key in values.keys() & {"spec", "fill_gpus", "trained_for"}:
        raise InputError(f"{path}: {key} is not a key of a judge file. Give its kind and model.")
    # A folder that a file names is found from that file, wherever the command runs.
    for table, key in product((values, values.get("second_reader")), ("model", "base_model", "prompts")):
        name = table.get(key) if isinstance(table, dict) else None
        if table and name and isinstance(name, str) and (path.parent / name).is_dir():
            table[key] = str((path.parent / name).resolve())
    if isinstance(judges := values.get("judges"), list):
        values["judges"] = [str(path.parent.resolve() / one) if str(one).endswith(".toml") else one for one in judges]
    return make_settings(values, str(path))


def weights_of(settings: Settings) -> list[Weights]:
    """All the models that a judge or an embedder loads."""
    models = [Weights(ref, settings) for ref in settings.model_refs]
    return [*models, *(model.base for model in models if model.base)]
