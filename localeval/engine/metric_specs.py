"""Reads what `-m` takes."""

import ast
import importlib.util
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from localeval.core.errors import InputError, describe, did_you_mean
from localeval.core.serialization import digest
from localeval.engine.metric import Metric, from_definition
from localeval.scoring.builtin import BUILT_IN
from localeval.scoring.rubric import Rubric, rubric_metric
from localeval.utils.config import read_toml, validated

_SPEC = re.compile(r"([^=]*\.toml|[^(]*)\s*(?:\((.*))?", re.DOTALL | re.IGNORECASE)


def as_metric(spec: Any) -> Metric:
    """A metric from itself or from text such as `answer_correctness(beta=2)`, which is parsed and never evaluated."""
    if isinstance(spec, type) and issubclass(spec, Metric):
        return spec()
    if isinstance(spec, Metric):
        return spec
    if isinstance(spec, os.PathLike):
        spec = os.fspath(spec)
    if not isinstance(spec, str):
        raise InputError(f"{spec!r} is not a metric. Give one from localeval.metrics, or put @metric above your own.")
    found = _SPEC.fullmatch(spec.strip())
    assert found
    name, arguments = found[1].strip(), found[2]
    return _named(name)(**({} if arguments is None else _keywords(spec, arguments)))


def as_metrics(specs: Iterable[Any]) -> list[Metric]:
    """Tells two uses of one metric apart by their mode, as Ragas does, or by their k: `recall_at_k(k=5)`."""
    metrics = [as_metric(spec) for spec in specs]
    uses = Counter(metric.name for metric in metrics)

    def told_apart(metric: Metric) -> Metric:
        key = next((key for key in ("mode", "k") if key in metric._definition.declared), None)
        return metric(name=f"{metric.name}({key}={getattr(metric, key)})") if key and uses[metric.name] > 1 else metric

    return [*map(told_apart, metrics)]


def _named(name: str) -> Metric:
    if name.lower().endswith(".toml"):
        path = Path(name).expanduser()
        return from_definition(rubric_metric(validated(Rubric, read_toml(path, latest_format=1), name), path.stem))
    if ":" in name:
        return _imported(name)
    if name == "answer_similarity":  # Ragas's older name.
        return _named("semantic_similarity")(name=name)
    if name not in BUILT_IN:
        raise InputError(
            f"Unknown metric {name!r}.{did_you_mean(name, BUILT_IN)} Give RUBRIC.toml, MODULE:NAME, or one of: "
            f"{', '.join(BUILT_IN)}."
        )
    return from_definition(BUILT_IN[name])


def _imported(spec: str) -> Metric:
    where, _, name = spec.rpartition(":")
    path = Path(where).resolve()
    if (folder := str(path.parent if path.suffix == ".py" else Path.cwd())) not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there shadows no library.
    try:
        importlib.invalidate_caches()
        module = _from_file(path) if path.suffix == ".py" else importlib.import_module(where)
    except Exception as error:
        raise InputError(f"Cannot import {where} for the metric {spec}: {describe(error)}.") from error
    if not isinstance(found := getattr(module, name, None), Metric):
        held = [key for key, value in vars(module).items() if isinstance(value, Metric)]
        raise InputError(
            f"{getattr(module, '__file__', where)} has no metric {name}.{did_you_mean(name, held)} "
            "Put @metric above the function."
        )
    return found


def _from_file(path: Path) -> ModuleType:
    name = f"_metrics_{digest(path)[:12]}"  # Its own name may be another module's.
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _keywords(spec: str, arguments: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"metric({arguments}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords if keyword.arg}
            if len(keywords) == len(call.keywords):
                return keywords
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        pass
    raise InputError(
        f"Cannot read the metric {spec}. Give each parameter a name and a plain value, with quotes around text, "
        """as in 'answer_correctness(weights=[0.9, 0.1], name="strict")'."""
    )
