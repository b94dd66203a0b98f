"""Shows notices and progress on standard error."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from localeval.report.console import console, sanitize

logger = logging.getLogger("localeval")  # The parent of every module's logger.


_LOG_LINE_SECONDS = 15
_MEGABYTE = 1_000_000


class _NoticePrinter(logging.Handler):
    """Prints each notice once while anyone is listening, however many runs go on in threads."""

    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[Console] = []
        self._said: set[str] = set()
        self._before = (logging.NOTSET, True)
        self._changing = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            for listener in self.listeners[:1]:
                listener.print(
                    sanitize(message), style="yellow" if record.levelno > logging.INFO else "dim", soft_wrap=True
                )

    @contextmanager
    def listening(self, listener: Console) -> Iterator[None]:
        with self._changing:
            if not self.listeners:
                self._before = logger.level, logger.propagate
                logger.addHandler(self)
                logger.setLevel(logging.INFO)
                logger.propagate = False
            self.listeners.append(listener)
        try:
            yield
        finally:
            with self._changing:
                self.listeners.remove(listener)
                if not self.listeners:
                    self._said.clear()
                    logger.removeHandler(self)
                    logger.setLevel(self._before[0])
                    logger.propagate = self._before[1]


_showing_notices = _NoticePrinter().listening


def notices_on_stderr() -> AbstractContextManager[None]:
    return _showing_notices(console(stderr=True))


class RowProgress:
    """A bar on a terminal, and a line now and then in a log. With no console, nothing."""

    def __init__(self, screen: Console | None) -> None:
        self._screen = screen
        self._bar: Progress | None = None
        self._done, self._unit = 0, "rows"
        self._total: int | None = None
        self._told_at = time.monotonic()
        self._first: tuple[float, int] | None = None

    def start(self, total: int | None, doing: str = "Scoring", unit: str = "rows") -> None:
        self._total, self._unit = total, unit
        if self._screen and self._screen.is_terminal:
            columns = (
                TextColumn(doing),
                BarColumn(),
                MofNCompleteColumn(),
                TextColumn(unit),
                TimeElapsedColumn(),
                TextColumn("left"),
            )
            self._bar = Progress(
                *columns,
                TimeRemainingColumn(),
                console=self._screen,
                transient=True,
                speed_estimate_period=300,
                refresh_per_second=4,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=self._total)
            self._bar.start()

    def advance(self, rows: int) -> None:
        self._done += rows
        self._total = self._total and max(self._total, self._done)  # It may have been an estimate.
        now = time.monotonic()
        if rows and not self._first:  # The pace is timed from here, once the models have loaded.
            self._first = now, self._done
        if self._bar and now - self._told_at > 0.2:
            self._told_at = now
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self._total)
        elif self._screen and self._first and now - self._told_at > _LOG_LINE_SECONDS:
            self._told_at = now
            line = (f"{self._done} of {self._total}" if self._total else str(self._done)) + f" {self._unit}"
            if self._total and self._done > self._first[1]:
                pace = (now - self._first[0]) / (self._done - self._first[1])
                line += f", about {timedelta(seconds=round(pace * (self._total - self._done)))} left"
            self._screen.print(line)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def row_progress(show: bool) -> Iterator[RowProgress]:
    if not show:
        yield RowProgress(None)
        return
    screen = console(stderr=True)
    with _showing_notices(screen), closing(RowProgress(screen)) as progress:
        yield progress


@contextmanager
def byte_progress(total: int, doing: str) -> Iterator[Callable[[int], None]]:
    """The same bar, in megabytes."""
    with row_progress(True) as progress:
        progress.start(max(total // _MEGABYTE, 1), doing, "MB")
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            progress.advance((done + count) // _MEGABYTE - done // _MEGABYTE)
            done += count

        yield advance
