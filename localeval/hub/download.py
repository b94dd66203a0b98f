"""Finds a repository of the Hugging Face hub on disk, or asks the hub without a long wait."""

import io
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, TypeVar

Kind = Literal["model", "dataset"]
Result = TypeVar("Result")

_PATIENCE_SECONDS = 8


def snapshots(name: str, revision: str | None, kind: Kind = "model") -> list[Path]:
    """Where the hub's cache would hold it, whole or in part."""
    repository = _repository_folder(name, kind)
    if (pointer := repository / "refs" / (revision or "main")).is_file():
        return [repository / "snapshots" / pointer.read_text().strip()]
    if revision:
        return [repository / "snapshots" / revision]
    return sorted(repository.glob("snapshots/*"))  # A download by commit leaves no pointer.


def point_at(name: str, revision: str | None, commit: str) -> None:
    """Records a model's commit under its branch or tag, so that the name finds it without the network."""
    if revision != commit:
        pointer = _repository_folder(name, "model") / "refs" / (revision or "main")
        pointer.parent.mkdir(parents=True, exist_ok=True)
        pointer.write_text(commit)


def repository_info(name: str, revision: str | None, kind: Kind = "model") -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfApi

    return _in_time(lambda: HfApi().repo_info(name, revision=revision, repo_type=kind))


def tqdm_reporting_to(report: Callable[[str], None]) -> Any:
    """A `tqdm_class` for the hub's downloads that draws nothing, and reports the megabytes so far."""
    from tqdm import tqdm

    most = 0

    class Reporting(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)  # Some versions of the hub pass one, which tqdm refuses.
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False, "leave": False})

        def display(self, *_arguments: Any, **_options: Any) -> None:
            nonlocal most
            if self.unit == "B" and self.total and self.n > most:  # Bytes received and bytes written have a bar each.
                most = self.n
                report(f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    return Reporting


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _repository_folder(name: str, kind: Kind) -> Path:
    return cache_folder() / f"{kind}s--{name.replace('/', '--')}"


def _in_time(call: Callable[[], Result]) -> Result:
    """A closed network often drops packets in silence, and a name lookup heeds no time limit."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return outcome.result(_PATIENCE_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"the hub did not answer in {_PATIENCE_SECONDS} seconds") from None
