"""Shows notices and progress on standard error."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.spinner import Spinner
from rich.text import Text

from localeval.report.console import console, sanitize
from localeval.utils import activity

logger = logging.getLogger("localeval")  # The parent of every module's logger.


_LOG_LINE_SECONDS = 15
_MEGABYTE = 1_000_000


class RowProgress:
    """One line on a terminal: the bar, or the download or model load that it waits for.

    A log gets a line now and then. With no console, nothing is shown.
    """

    def __init__(self, screen: Console | None) -> None:
        self._screen = screen
        self._bar: Progress | None = None
        self._spinner: Spinner | None = None
        self._live: Live | None = None
        self._drawing = threading.Lock()  # Models load on other threads.
        self._closed = False
        self._done, self._unit = 0, "rows"
        self._total: int | None = None
        self._shown_at = time.monotonic()
        self._first: tuple[float, int] | None = None

    def start(self, total: int | None, doing: str = "Scoring", unit: str = "rows") -> None:
        self._total, self._unit = total, unit
        if self._screen and self._screen.is_terminal:
            counts = TextColumn(doing), BarColumn(), MofNCompleteColumn(), TextColumn(unit)
            times = TimeElapsedColumn(), TextColumn("left"), TimeRemainingColumn()
            self._bar = Progress(*counts, *times, console=self._screen, speed_estimate_period=300)
            self._bar.add_task("", total=self._total)
            self._draw()

    def advance(self, rows: int) -> None:
        self._done += rows
        self._total = self._total and max(self._total, self._done)  # It may have been an estimate.
        now = time.monotonic()
        if rows and not self._first:  # The speed is measured from here, once the models have loaded.
            self._first = now, self._done
        if self._bar and now - self._shown_at > 0.2:
            self._shown_at = now
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self._total)
        elif self._screen and self._first and now - self._shown_at > _LOG_LINE_SECONDS:
            self._shown_at = now
            line = (f"{self._done} of {self._total}" if self._total else str(self._done)) + f" {self._unit}"
            if self._total and self._done > self._first[1]:
                seconds_each = (now - self._first[0]) / (self._done - self._first[1])
                line += f", about {timedelta(seconds=round(seconds_each * (self._total - self._done)))} left"
            self._screen.print(line)

    def show_activity(self, text: str) -> None:
        """Shows this text in place of the bar, until it is called with none."""
        if not self._screen:
            return
        was_active = self._spinner is not None
        self._spinner = spinner = (self._spinner or Spinner("line")) if text else None
        if spinner:
            spinner.update(text=Text(sanitize(text)))
        if self._screen.is_terminal:
            self._draw()
        elif text and not was_active:  # Its name has just been logged.
            self._shown_at = time.monotonic()
        elif text and time.monotonic() - self._shown_at > _LOG_LINE_SECONDS:
            self._shown_at = time.monotonic()
            self._screen.print(sanitize(text), soft_wrap=True)

    def close(self) -> None:
        self._closed = True
        self._draw()

    def _draw(self) -> None:
        with self._drawing:
            content = None if self._closed else self._spinner or self._bar
            if content and self._live:
                self._live.update(content)
            elif content:
                self._live = Live(content, console=self._screen, transient=True, redirect_stdout=False)
                self._live.start(refresh=True)
            elif self._live:
                self._live.stop()
                self._live = None


class _NoticePrinter(logging.Handler):
    """Prints each notice once while any display is open, however many runs go on in threads."""

    def __init__(self) -> None:
        super().__init__()
        self._screens: list[Console] = []
        self._printed: set[str] = set()
        self._before = (logging.NOTSET, True)
        self._changing = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) in self._printed:
            return
        self._printed.add(message)
        for screen in self._screens[-1:]:
            if not (screen.is_terminal and record.name == activity.logger.name):  # The progress line shows those.
                style = "yellow" if record.levelno > logging.INFO else "dim"
                screen.print(sanitize(message), style=style, soft_wrap=True)

    @contextmanager
    def printing_on(self, screen: Console) -> Iterator[None]:
        with self._changing:
            if not self._screens:
                self._before = logger.level, logger.propagate
                logger.addHandler(self)
                logger.setLevel(logging.INFO)
                logger.propagate = False
            self._screens.append(screen)
        try:
            yield
        finally:
            with self._changing:
                self._screens.remove(screen)
                if not self._screens:
                    self._printed.clear()
                    logger.removeHandler(self)
                    logger.setLevel(self._before[0])
                    logger.propagate = self._before[1]


_notices = _NoticePrinter()


@contextmanager
def row_progress(show: bool) -> Iterator[RowProgress]:
    if not show:
        yield RowProgress(None)
        return
    screen = console(stderr=True)
    with _notices.printing_on(screen), closing(RowProgress(screen)) as progress:
        activity.displays.append(progress.show_activity)
        try:
            yield progress
        finally:
            activity.displays.remove(progress.show_activity)


def notices_on_stderr() -> AbstractContextManager[object]:
    """Shows notices, downloads and model loads, with no bar."""
    return row_progress(True)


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
