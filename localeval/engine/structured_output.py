"""A user's own prompt, answered in a schema of their own."""

import asyncio
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Generic, Protocol, TypeAlias, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, Field, create_model
from typing_extensions import get_type_hints, is_typeddict

from localeval.core.backend import Backend
from localeval.core.errors import InputError, RequestFailed, describe
from localeval.core.requests import Ask, Steps
from localeval.engine import background
from localeval.engine.cache import cache_path
from localeval.engine.runner import Job, Task
from localeval.judges.registry import backend_for
from localeval.judges.settings import Settings

_WRAPPERS: tuple[Any, ...] = (Annotated, typing.Required, typing.NotRequired)


Answer = TypeVar("Answer")


class PromptValue(Protocol):
    def to_messages(self) -> Sequence[object]: ...


Prompt: TypeAlias = str | Mapping[str, object] | Sequence[object] | PromptValue


@dataclass
class Asked:
    """Tells an experiment which judges an evaluator turned to, and which cached answers it used."""

    cache: bool = True
    keys: list[tuple[Backend, set[bytes]]] = field(default_factory=list)
    unanswered: int = 0


judges_asked: ContextVar[Asked | None] = ContextVar("judges_asked", default=None)


class StructuredJudge(Generic[Answer]):
    """A judge that answers in one schema. `Judge.with_structured_output` makes it."""

    def __init__(self, settings: Settings, schema: type[Answer]) -> None:
        self._settings, self._as_dict = settings, is_typeddict(schema)
        if not self._as_dict and not (isinstance(schema, type) and issubclass(schema, BaseModel)):
            raise InputError(f"with_structured_output takes a Pydantic class or a TypedDict, and not {schema!r:.80}.")
        try:
            self._schema = _as_model(schema)
        except RecursionError:
            raise InputError(f"{schema.__name__} contains itself. Write it as a Pydantic class.") from None

    def invoke(self, input: Prompt, config: object = None) -> Answer:
        """Answers one prompt. Calls from several threads are batched.

        Args:
            input: Text, or a list of messages as dicts, pairs or LangChain objects.
            config: Accepted for LangChain programs, and not used.

        Returns:
            An instance of the Pydantic class, or a dict for a TypedDict.

        Raises:
            InputError: A prompt has no text.
            RequestFailed: The judge gave no valid answer.

        Example:
            >>> from typing import TypedDict
            >>> from localeval import Judge
            >>> grader = Judge("embedded").with_structured_output(TypedDict("Grade", {"rainy": bool}))
            >>> grader.invoke("It is raining hard. Is it rainy?")
            {'rainy': True}
        """
        return self._answer(self._submit(input).result())

    __call__ = invoke  # So that it can end a LangChain pipe.

    async def ainvoke(self, input: Prompt, config: object = None) -> Answer:
        """Answers one prompt without blocking the event loop. Calls that are gathered are batched.

        Args:
            input: Text, or a list of messages as dicts, pairs or LangChain objects.
            config: Accepted for LangChain programs, and not used.

        Returns:
            An instance of the Pydantic class, or a dict for a TypedDict.

        Raises:
            InputError: A prompt has no text.
            RequestFailed: The judge gave no valid answer.

        Example:
            >>> import asyncio
            >>> from typing import TypedDict
            >>> from localeval import Judge
            >>> grader = Judge("embedded").with_structured_output(TypedDict("Grade", {"rainy": bool}))
            >>> asyncio.run(grader.ainvoke("It is raining hard. Is it rainy?"))
            {'rainy': True}
        """
        return self._answer(await asyncio.wrap_future(await asyncio.to_thread(self._submit, input)))

    def batch(self, inputs: Iterable[Prompt], config: object = None) -> list[Answer]:
        """Answers many prompts at once.

        Args:
            inputs: The prompts, each as for `invoke`.
            config: Accepted for LangChain programs, and not used.

        Returns:
            The answers, in the same order.

        Raises:
            InputError: A prompt has no text.
            RequestFailed: The judge gave no valid answer.

        Example:
            >>> from typing import TypedDict
            >>> from localeval import Judge
            >>> grader = Judge("embedded").with_structured_output(TypedDict("Grade", {"rainy": bool}))
            >>> grader.batch(["It is raining hard. Is it rainy?"])
            [{'rainy': True}]
        """
        return [self._answer(future.result()) for future in [self._submit(messages) for messages in inputs]]

    def _submit(self, messages: Any) -> Future[BaseModel]:
        request, asked = Ask(_prompt(messages), self._schema), judges_asked.get() or Asked()
        asked.unanswered += 1

        def ask() -> Steps[Any]:
            try:
                [answer] = yield [request]
            except RequestFailed as error:
                asked.unanswered -= 1
                raise RequestFailed(describe(error)) from None
            asked.unanswered -= 1
            return answer

        job: background.TaskJob[BaseModel] = Job(("answer", Task(ask(), judge := backend_for(self._settings))))
        asked.keys.append((judge, job.keys))
        return background.submit(job, cache_path() if asked.cache else None)

    def _answer(self, answer: BaseModel) -> Answer:
        return cast(Answer, answer.model_dump() if self._as_dict else answer)


def _prompt(messages: Any) -> str:
    messages = messages.to_messages() if hasattr(messages, "to_messages") else messages
    turns = [_role_and_text(message) for message in (messages if isinstance(messages, list | tuple) else [messages])]
    if not any(text.strip() for _, text in turns):
        raise InputError("invoke was given no text. Give a prompt, or a list of messages.")
    dialogue = any(role in ("assistant", "ai") for role, _ in turns)
    return "\n\n".join(f"{role}: {text}" if dialogue and role != "system" else text for role, text in turns)


def _role_and_text(message: Any) -> tuple[str, str]:
    content: Any
    if isinstance(message, str):
        role, content = "user", message
    elif isinstance(message, list | tuple) and len(message) == 2:
        role, content = message
    elif isinstance(message, Mapping):
        role, content = message.get("role", "user"), message.get("content")
    else:
        role, content = getattr(message, "type", "user"), getattr(message, "content", None)
    blocks = content if isinstance(content, list) else [content]
    texts = [block.get("text") if isinstance(block, Mapping) else block for block in blocks]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f'A message needs text, as in {{"role": "user", "content": "..."}}. This has none: {message!r:.80}'
        )
    return str(role), "\n".join(map(str, texts))


def _as_model(hint: Any) -> Any:
    """A type with a Pydantic class in place of each TypedDict."""
    if is_typeddict(hint):
        return _model_of(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return reduce(or_, map(_as_model, arguments))
    return list[_as_model(arguments[0])] if origin is list and arguments else hint  # type: ignore[misc]


@cache
def _model_of(schema: Any) -> type[BaseModel]:
    """Reads fields as LangChain does: `Annotated[type, default, description]`. The judge fills every one."""
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(schema, include_extras=True).items():
        notes: list[Any] = []
        while get_origin(hint) in _WRAPPERS:
            hint, *more = get_args(hint)
            notes += more
        description = next((note for note in reversed(notes) if isinstance(note, str)), None)
        limits = [note for note in notes if type(note).__module__.startswith(("pydantic", "annotated_types"))]
        fields[name] = Annotated[_as_model(hint), Field(description=description), *limits]
    return create_model(schema.__name__, __doc__=schema.__doc__, **fields)
