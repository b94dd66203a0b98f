"""HTTP to a judge server, with retries for transient errors."""

import asyncio
import ipaddress
import json
import os
import re
import socket
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from localeval.core.backend import request_context
from localeval.core.errors import InputError, RequestFailed, RunIncomplete, TooLong
from localeval.judges.chat.completion import CONTEXT_OVERFLOW

_RETRIES = 6
_EXPONENTIAL = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.125)
_COOLDOWN_SECONDS = 5
_AFFINITY = 8  # A row keeps its replica, for the prefix cache, until that has 8 more open requests than another.
_TRANSIENT_STATUSES = {408, 409, 425, 429}


class Rejected(RequestFailed):
    """The server is working, but refuses this request."""


class Crowded(RequestFailed):
    """llama.cpp's requests share one window, and together they have filled it."""


class NotFound(InputError):
    """The server has no such route or model."""


@dataclass
class TransientError(Exception):
    """An error that may not recur on a retry."""

    problem: str
    status: int | None = None
    retry_after: float = 0
    timed_out: bool = False
    frozen: bool = False


_keys: dict[str | None, str] = {}


@dataclass(frozen=True)
class Address:
    url: str
    socket: str | None = None

    @classmethod
    def parse(cls, url: str) -> "Address":
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("The judge URL is not valid. Write it like http://127.0.0.1:8000/v1.")
        if "api-version=" in parts.query or "/openai/deployments/" in parts.path:
            azure = f"{parts.scheme}://{parts.hostname}/openai/v1"
            raise InputError(f"For Azure, use {azure}, and name the deployment with --judge-model.")
        if parts.username or parts.password or parts.query:
            raise InputError("A judge URL is stored with each run, so it cannot hold a key. Set LOCALEVAL_API_KEY.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(f"{parts.scheme}://{parts.netloc}{path}")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".lower().rstrip(".").endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def keep_key(url: str, key: str) -> None:
    """For a client's own key. It is held in this process alone, and is sent only to that address."""
    _keys[Address.parse(url).url] = key


def api_key(url: str | None = None) -> str:
    key = (_keys.get(url) or os.environ.get("LOCALEVAL_API_KEY", "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("LOCALEVAL_API_KEY holds characters that a key cannot have. Use plain ASCII on one line.")
    return key


def _proxy_for(url: str) -> str | None:
    """Looked up once: aiohttp would do it on a thread for every request. No proxy sees a local judge's traffic."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if is_loopback(host) or host in ("0.0.0.0", "::", socket.gethostname().lower()) or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class _Replica:
    def __init__(self, address: Address, key: str, timeout: float) -> None:
        self.url = address.url
        self.in_flight: set[asyncio.Timeout] = set()
        self.last_seen = time.monotonic()
        self.watchdog: asyncio.Task[None] | None = None
        self.cooldown_until = 0.0
        self.session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(address.socket, limit=0)
            if address.socket
            else aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=10),
            proxy=_proxy_for(address.url),
        )


class Connection:
    """To one server, or to replicas that share the load and fail over to each other. It belongs to one event loop."""

    def __init__(self, *addresses: Address) -> None:
        private = addresses[0].socket is not None
        self.name = "the vLLM server" if private else " or ".join(address.url for address in addresses)
        self._key = "" if private else api_key(addresses[0].url if len(addresses) == 1 else None)
        self._timeout = time_limit()
        self._last_answer = time.monotonic()
        self._replicas = [_Replica(address, self._key, self._timeout) for address in addresses]

    async def close(self) -> None:
        for replica in self._replicas:
            if replica.watchdog:
                replica.watchdog.cancel()
            await replica.session.close()

    async def request(self, path: str, body: dict[str, Any] | None = None, retries: int = _RETRIES) -> Any:
        """The JSON reply to a POST or, with no body, a GET."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(self._is_worth_retrying),
            stop=stop_after_attempt(1 + retries),
            wait=_backoff,
            reraise=True,
        )
        try:
            return await retrying(self._try_replicas, path, body)
        except TransientError as error:
            raise ServerDown(self.name, error) from None

    def _is_worth_retrying(self, error: BaseException) -> bool:
        """Not if the server is frozen, or has answered no request at all for the whole timeout."""
        if not isinstance(error, TransientError) or error.frozen:
            return False
        return not (error.timed_out and time.monotonic() - self._last_answer >= self._timeout)

    async def _try_replicas(self, path: str, body: dict[str, Any] | None) -> Any:
        for replica in self._by_preference():
            try:
                return await self._try(replica, path, body)
            except TransientError as error:
                failure = error
                replica.cooldown_until = time.monotonic() + _COOLDOWN_SECONDS
        raise failure

    def _by_preference(self) -> list[_Replica]:
        """A row keeps to one replica, whose prefix cache has its evidence, unless that one is busier or has failed."""
        if len(self._replicas) == 1:
            return self._replicas
        context, now = request_context.get(None), time.monotonic()
        usual = self._replicas[(context.priority if context else 0) % len(self._replicas)]
        return sorted(
            self._replicas, key=lambda one: (one.cooldown_until > now, len(one.in_flight) - _AFFINITY * (one is usual))
        )

    async def _try(self, replica: _Replica, path: str, body: dict[str, Any] | None) -> Any:
        if not replica.in_flight:
            replica.last_seen = time.monotonic()
        if not replica.watchdog or replica.watchdog.done():
            replica.watchdog = asyncio.create_task(self._watch(replica))
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                replica.in_flight.add(deadline)
                async with replica.session.request(
                    "POST" if body else "GET", replica.url + path, json=body, allow_redirects=False
                ) as response:
                    status, content = response.status, await response.read()
        except TimeoutError:
            if deadline.expired():
                raise TransientError("it has stopped answering, even when asked for its models", frozen=True) from None
            raise TransientError(
                "no answer in time (LOCALEVAL_TIMEOUT sets the seconds to wait)", timed_out=True
            ) from None
        except aiohttp.ClientError as error:
            raise TransientError(str(error).replace(" ssl:default", "") or type(error).__name__) from None
        finally:
            replica.in_flight.discard(deadline)
        replica.last_seen, retry_after = time.monotonic(), response.headers.get("Retry-After", "")
        if status != 200:
            problem = f"HTTP {status}: {self._message(content)}"
            if status == 500 and "Context size has been exceeded" in problem:
                raise Crowded(problem)
            if status < 500 and status not in _TRANSIENT_STATUSES:
                raise self._refusal(status, problem)
            raise TransientError(problem, status, min(float(retry_after), 60) if retry_after.isdecimal() else 0)
        try:
            # A short key could be a word of the answer.
            reply = json.loads(content.replace(self._key.encode(), b"[key]") if len(self._key) >= 8 else content)
        except ValueError:
            raise TransientError("its reply is not JSON", status) from None
        self._last_answer = time.monotonic()
        return reply

    async def _watch(self, replica: _Replica) -> None:
        """Tells a frozen server from a slow one long before the time limit: a slow one still lists its models."""
        # A burst of requests can keep a small machine from listing them for some seconds.
        timeout = max(self._timeout / 20, min(self._timeout / 4, 5), 1)
        while replica.in_flight:
            await asyncio.sleep(timeout / 4)
            if replica.in_flight and time.monotonic() - replica.last_seen > timeout:
                try:
                    async with asyncio.timeout(timeout), replica.session.get(f"{replica.url}/models"):
                        replica.last_seen = time.monotonic()
                except (TimeoutError, aiohttp.ClientError):
                    for deadline in replica.in_flight if time.monotonic() - replica.last_seen > 2 * timeout else ():
                        if not deadline.expired():
                            deadline.reschedule(0)

    def _refusal(self, status: int, problem: str) -> Exception:
        if status in (401, 403) and "logprobs" not in problem:  # OpenAI forbids them for some models.
            return InputError(f"The judge at {self.name} wants a key ({problem}). Put it in LOCALEVAL_API_KEY.")
        if status in (404, 405) or status < 400:
            return NotFound(f"The judge at {self.name} gave {problem}. Check the URL, which often ends in /v1.")
        if status == 413 or CONTEXT_OVERFLOW.search(problem):
            return TooLong(f"The prompt is past the judge's window ({problem})")
        return Rejected(f"The judge refused this request ({problem})")

    def _message(self, content: bytes) -> str:
        try:
            error = json.loads(content)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        except (ValueError, LookupError, TypeError):
            text = content.decode(errors="replace")
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:300]


class ServerDown(RunIncomplete):
    def __init__(self, name: str, failure: TransientError) -> None:
        super().__init__(f"The judge at {name} does not answer: {failure.problem}. Check that it is running.")
        self.problem = failure.problem
        self.may_be_request_specific = failure.timed_out or failure.status in (200, 500, 502, 504)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return RunIncomplete, (str(self),)  # For the way from a Ray worker to its driver.


def _backoff(state: RetryCallState) -> float:
    """Seconds to wait before a retry: doubling with jitter, and at least what Retry-After asked for."""
    error = state.outcome and state.outcome.exception()
    return max(_EXPONENTIAL(state), error.retry_after if isinstance(error, TransientError) else 0)


def time_limit() -> float:
    text = os.environ.get("LOCALEVAL_TIMEOUT") or "600"
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise InputError(f"LOCALEVAL_TIMEOUT is {text!r}. Set it to a number of seconds, such as 600.")
    return float(text)
