"""The errors that localeval raises on purpose. Each message names the cause and, where there is one, the fix."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class LocalevalError(Exception):
    """The base of every error that localeval raises on purpose. Its message names the cause and the fix."""


class InputError(LocalevalError, ValueError):
    """Bad input or usage. It is also a `ValueError`."""


class UnknownKeyword(InputError, TypeError):
    """It is also a `TypeError`, which is what Python raises for a function that has no `**keywords`."""


class RequestFailed(LocalevalError):
    """One request has no valid answer. Its row fails and the run goes on."""


class TooLong(RequestFailed):
    """A prompt is past the model's window, so the caller may try smaller chunks."""


class CannotWrite(RequestFailed):
    """The judge can pick labels for this prompt, but it cannot write text for it."""


class RunIncomplete(LocalevalError):
    """A run cannot go on, for instance because the judge has gone. Running it again resumes it."""


class CheckFailed(LocalevalError):
    """The work is complete, but its outcome is not acceptable."""


def check_format(source: object, version: int, latest: int) -> None:
    """Refuses what a later localeval wrote."""
    if version > latest:
        raise InputError(f"{source} has format {version}, and this localeval reads up to {latest}. Upgrade localeval.")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UnknownKeyword(
                f"{function}() got an unexpected keyword argument {name!r}.{did_you_mean(name, known)}"
            )


def describe(error: BaseException) -> str:
    """An exception as one line."""
    message = " ".join(str(error).split())
    return message if isinstance(error, LocalevalError) else f"{type(error).__name__}: {message}"
