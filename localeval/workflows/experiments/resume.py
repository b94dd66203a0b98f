"""Finds the unfinished experiment that a call continues, and records what a later call needs to find this one."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace

from localeval.core.errors import InputError, LocalevalError
from localeval.core.run import Run
from localeval.core.serialization import to_json
from localeval.store.runs import Store
from localeval.utils.threads import Cancellation
from localeval.workflows.experiments.fingerprint import Fingerprint, file_digest, own_module_files
from localeval.workflows.experiments.opened_files import OpenedFiles

logger = logging.getLogger(__name__)

_FORMAT = 1
_MAX_FILES = 1000  # The checkpoint is saved again for each new one.
# A cancelled `aevaluate` returns at once, while its thread holds the run until the app's current call ends.
_active: dict[threading.Event, tuple[str, Cancellation]] = {}


@dataclass
class Checkpoint:
    """What an unfinished experiment was running. An app may change its own variables, so both ends are recorded."""

    call: str  # A digest of the examples and the options.
    at_start: dict[str, str]
    files: dict[str, str | None]
    at_stop: dict[str, str] | None = None
    has_objects: bool = False  # Whether some output was more than its stored JSON.
    format: int = _FORMAT

    @classmethod
    def of(cls, run: Run) -> "Checkpoint | None":
        stored = json.loads((run.experiment or {}).get("checkpoint", "{}"))
        return cls(**stored) if stored.get("format") == _FORMAT else None

    def save_in(self, run: Run) -> None:
        assert run.experiment
        run.experiment["checkpoint"] = to_json(asdict(self))

    def changes(self, now: "Checkpoint") -> list[str]:
        """The names of the functions, variables and files that differ now."""
        known = (self.at_start, self.at_stop or self.at_start)
        names = dict.fromkeys([*now.at_start, *self.at_start])
        parts = [name for name in names if all(now.at_start.get(name) != one.get(name) for one in known)]
        files = [path for path, before in self.files.items() if file_digest(path) not in (before, None)]
        # The later a part is found, the more closely it names the change.
        return parts[::-1] + files

    def add_opened(self, opened: OpenedFiles) -> bool:
        """Adds the files that the app has read, but none that it also writes. Returns whether anything changed."""
        read = opened.read.copy()
        opened.read -= read
        unknown = sorted(path for path in read - opened.written if path not in self.files)
        new, own = unknown[: max(_MAX_FILES - len(self.files), 0)], self.files.keys() & opened.written
        self.files.update({path: file_digest(path) for path in new})
        for path in own:
            del self.files[path]
        return bool(new or own)

    def update_files(self) -> None:
        """After the app's first call: a file that it wrote, such as a log, is no setting, but a late import is."""
        modules = own_module_files()
        kept = {path: before for path, before in self.files.items() if path in modules or file_digest(path) == before}
        self.files = {path: file_digest(path) for path in modules - kept.keys()} | kept


@contextmanager
def begin_or_resume(
    store: Store, new: Run, call: str, app: object, resume: bool | str, cancellation: Cancellation
) -> Iterator[tuple[Run, Checkpoint]]:
    """Holds the latest unfinished run of the same call and the same app, or else records the new run."""
    for released, (other_call, other) in list(_active.items()):
        if other_call == call and other.is_set():
            released.wait()
    found = Fingerprint(app)
    now = Checkpoint(call, found.parts, {path: file_digest(path) for path in found.paths | own_module_files()})
    with ExitStack() as stack:
        _active[released := threading.Event()] = call, cancellation
        stack.callback(released.set)
        stack.callback(_active.pop, released)
        run, checkpoint = _take_unfinished(store, new, now, resume, stack) or (None, now)
        checkpoint.save_in(run or new)
        run = run or stack.enter_context(store.begin(new, new.id))
        stopped = False

        def note_stop() -> None:
            """It runs before the user's code goes on, so that a later edit is not taken for the app's own."""
            nonlocal stopped
            if not stopped:
                checkpoint.at_stop, stopped = Fingerprint(app).parts, True

        stack.enter_context(cancellation.calling(note_stop))
        try:
            yield run, checkpoint
        except BaseException:
            if not cancellation.is_set():
                note_stop()
            checkpoint.save_in(run)
            with suppress(LocalevalError):  # The first error is the one to report.
                store.save_rows(run, [])
            raise


def _take_unfinished(
    store: Store, new: Run, now: Checkpoint, resume: bool | str, stack: ExitStack
) -> tuple[Run, Checkpoint] | None:
    runs = [store.find(resume)] if isinstance(resume, str) else store.runs() if resume else []
    series = [run for run in runs if run.series == new.series]
    notice = None
    for run in series:
        checkpoint = Checkpoint.of(run)
        if run.summary or not checkpoint:
            continue
        if checkpoint.call != now.call:
            reason = "its examples or options differ"
        elif resume is True and (changes := checkpoint.changes(now)):
            reason = f'{changes[0]} has changed. If the app gives the same outputs, pass resume="{run.id}"'
        else:
            with ExitStack() as attempt:
                # Another process may have finished it in the meantime.
                if attempt.enter_context(store.holding(run.id)) and not (run := store.find(run.id)).summary:
                    stack.enter_context(attempt.pop_all())
                    checkpoint = checkpoint if resume is True else replace(now, has_objects=checkpoint.has_objects)
                    return replace(new, id=run.id, name=run.name, created=run.created), checkpoint
            reason = "another call is running it"
        if run.id == series[0].id:
            notice = f"The unfinished experiment {run.id} is not resumed: {reason}."
    if isinstance(resume, str):
        raise InputError(
            f"{notice or f'Run {runs[0].id} is no unfinished experiment that this call can resume.'} "
            "Repeat its original call, or leave out resume=."
        )
    if notice:
        logger.warning("%s This call starts a new one.", notice)
    return None
