"""Groups of options that several commands take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localeval.cli import options

if TYPE_CHECKING:
    from localeval.engine.judge import Judge
    from localeval.workflows.score.inputs import InputOptions
    from localeval.workflows.score.runners import ModelOptions


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of each dataclass parameter in its place."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in own if is_dataclass(one.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def flat(**given: Any) -> None:
        made = {name: group(**{field: given.pop(field) for field in fields[name]}) for name, group in groups.items()}
        command(**given, **made)

    parameters = [one for one in own if one.name not in groups]
    parameters += [field for group in fields.values() for field in group.values()]
    flat.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])  # type: ignore[attr-defined]
    flat.__annotations__ = {one.name: one.annotation for one in parameters}
    return flat


def _in(panel: str, text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, **settings)


@dataclass
class Input:
    column_map: Annotated[
        list[str] | None, _in("Input", "A field's column. Repeatable.", "--map", metavar="FIELD=COLUMN")
    ] = None
    limit: Annotated[int | None, _in("Input", "Take only the first N rows.", min=1)] = None
    encoding: Annotated[str | None, _in("Input", "A text file's encoding, if it is not found.")] = None
    predictions: Annotated[str | None, _in("Input", "A file of responses to join to the rows.", metavar="FILE")] = None
    on: Annotated[str | None, _in("Input", "The column that joins them. Default: id.", metavar="COLUMN")] = None
    split: Annotated[str | None, _in("Input", "A dataset's split, or a workbook's sheet.")] = None
    config: Annotated[str | None, _in("Input", "A hub dataset's configuration.")] = None
    revision: Annotated[str | None, _in("Input", "A hub dataset's revision.")] = None
    sample: Annotated[int | None, _in("Input", "Take N rows, picked at random.", min=1)] = None
    seed: Annotated[int, _in("Input", "The same seed picks the same rows.", min=0)] = 0
    strict: Annotated[bool, _in("Input", "Stop at the first broken row.", "--strict")] = False
    each_turn: Annotated[bool, _in("Input", "Make a row of every turn of a conversation.", "--each-turn")] = False
    context_separator: Annotated[
        str | None, _in("Input", "What joins the contexts in a cell, such as '\\n\\n'.", metavar="TEXT")
    ] = None

    def options(self) -> "InputOptions":
        from localeval.workflows.score.inputs import InputOptions

        return replace(InputOptions(**vars(self)), column_map=options.column_map(self.column_map))


@dataclass
class Engine:
    trust_remote_code: Annotated[bool, _in("Judge", "Let the model run its own code.", "--trust-remote-code")] = False
    tensor_parallel_size: Annotated[int | None, _in("vLLM", "GPUs that share one copy.", min=1)] = None
    data_parallel_size: Annotated[int | None, _in("vLLM", "Copies of the model.", min=1)] = None
    quantization: Annotated[str | None, _in("vLLM", "Such as awq or fp8.")] = None
    engine_option: Annotated[
        list[str] | None, _in("vLLM", "Any other option of `vllm serve`. Repeatable.", metavar="NAME=VALUE")
    ] = None

    def make_judge(self, spec: str | None, **more: Any) -> "Judge":
        from localeval.engine.judge import Judge

        named = {name: getattr(self, name) for name in ("tensor_parallel_size", "data_parallel_size", "quantization")}
        engine = options.engine_options(self.engine_option, **named)
        return Judge(spec, engine_options=engine, trust_remote_code=self.trust_remote_code, **more)


@dataclass
class Judging(Engine):
    judge: options.JudgeSpec = None
    judge_model: Annotated[str | None, _in("Judge", "Which of a judge URL's models to use.")] = None
    embedder: options.Embedder = None
    prompts: Annotated[Path | None, _in("Judge", "A folder of your own prompt templates.")] = None
    prompt_version: Annotated[
        int | None, _in("Judge", "1 for the first release's prompts. Default: the latest, 2.", metavar="N")
    ] = None
    concurrency: Annotated[int | None, _in("Judge", "Requests in flight to a server.", min=1)] = None
    fast: Annotated[bool, _in("Judge", "Split by rules, so that a chat judge writes only verdicts.", "--fast")] = False
    max_evidence: Annotated[
        int | None,
        _in("Judge", "Characters of evidence to read for each statement. Default: 32000.", min=1, metavar="N"),
    ] = None
    explain: Annotated[bool, _in("Judge", "Have the judge give a reason for each verdict.", "--explain")] = False
    no_cache: Annotated[bool, _in("Judge", "Neither read nor keep cached answers.", "--no-cache")] = False
    ray: Annotated[str | None, _in("Ray", "local, auto or HOST:PORT.", metavar="ADDRESS")] = None
    workers: Annotated[int | None, _in("Ray", "Default: one for each GPU.", min=1)] = None

    def make_judge(self, spec: str | None, **more: Any) -> "Judge":
        names = ("judge_model", "prompts", "prompt_version", "concurrency", "fast", "max_evidence")
        own = {name: getattr(self, name) for name in names}
        return super().make_judge(spec, **own | more)

    def make_one_of_several(self, spec: str) -> "Judge":
        """Among several judges, --judge-model is for the URLs alone."""
        return self.make_judge(spec, judge_model=self.judge_model if spec.startswith("http") else None)

    def options(self, **more: Any) -> "ModelOptions":
        from localeval.workflows.score.runners import ModelOptions

        return ModelOptions(
            embeddings=self.embedder,
            explain=self.explain,
            cache=not self.no_cache,
            ray=self.ray,
            workers=self.workers,
            **more,
        )


@dataclass
class Labelling:
    label: Annotated[
        list[str] | None, _in("Labels", "People's labels. Repeat it for each annotator.", metavar="COLUMN")
    ] = None
    from_sheet: Annotated[list[Path] | None, _in("Labels", "A filled-in --sheet. Repeatable.", metavar="SHEET")] = None
    pass_at: Annotated[float | None, _in("Labels", "Count ratings from this one up as a pass.")] = None
    sheet: Annotated[Path | None, _in("Labels", "Write rows for people to label, as .xlsx or .csv.")] = None
    sheet_rows: Annotated[int, _in("Labels", "How many.", min=1, max=100_000)] = 100

    def options(self) -> dict[str, Any]:
        shared = {"pass_at": options.finite("--pass-at", self.pass_at), "sheet_rows": self.sheet_rows}
        return {"label_columns": self.label or (), "label_sheets": self.from_sheet or (), "sheet": self.sheet, **shared}
