"""Lets a slow step, such as a download, show itself in the run's progress display instead of drawing its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

displays: list[Callable[[str], None]] = []  # The last one is told the current step, or "" when it has ended.


@contextmanager
def activity(name: str) -> Iterator[Callable[[str], None]]:
    """Logs the step once, and yields a function that takes how far it has come."""

    shown_on = displays[-1:]

    def show(text: str) -> None:
        for display in shown_on:
            display(text)

    logger.info("%s", name)
    show(name)
    try:
        yield lambda detail: show(f"{name}: {detail}")
    finally:
        show("")
        shown_on.clear()  # A library may report once more when its objects are collected.
