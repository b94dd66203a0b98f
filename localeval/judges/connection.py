"""HTTP to a judge server, with retries for errors that pass."""

import asyncio
import ipaddress
import json
import os
import random
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from localeval.core.errors import InputError, RequestFailed, RunIncomplete, TooLong
from localeval.judges.completion import PAST_THE_WINDOW

_PAUSES = (0.25, 0.5, 1, 2, 4, 8)
_PASSING = {408, 409, 425, 429}


class Rejected(RequestFailed):
    """The server is well, but will not answer this request."""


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
        if parts.username or parts.password or parts.query:
            raise InputError("A judge URL is stored with each run, so it cannot hold a key. Set LOCALEVAL_API_KEY.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(f"{parts.scheme}://{parts.netloc}{path}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection:
    """Belongs to the event loop that opens it."""

    def __init__(self, address: Address) -> None:
        self.name = "the vLLM server" if address.socket else address.url
        self._url = address.url
        self._key = "" if address.socket else os.environ.get("LOCALEVAL_API_KEY", "").strip()
        self._timeout = _timeout()
        self._last_answer = time.monotonic()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(address.socket, limit=0)
            if address.socket
            else aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=10),
            trust_env=not is_loopback(urlsplit(address.url).hostname or ""),  # No proxy sees a local judge's traffic.
        )

    async def close(self) -> None:
        await self._session.close()

    async def request(self, path: str, body: dict[str, Any] | None = None, retries: int = len(_PAUSES)) -> Any:
        """The JSON reply to a POST or, with no body, a GET."""
        began = time.monotonic()
        for pause in (*_PAUSES[:retries], None):
            status, asked_pause = None, 0.0
            try:
                async with self._session.request(
                    "POST" if body else "GET", self._url + path, json=body, allow_redirects=False
                ) as response:
                    status, content = response.status, await response.read()
                    if (header := response.headers.get("Retry-After", "")).isdigit():
                        asked_pause = min(float(header), 60)
                if status == 200:
                    reply = json.loads(content)
                    self._last_answer = time.monotonic()
                    return reply
            except TimeoutError:
                problem = "no answer in time (LOCALEVAL_TIMEOUT sets the seconds to wait)"
                if time.monotonic() - self._last_answer >= self._timeout:
                    break
            except aiohttp.ClientError as error:
                problem = str(error).replace(" ssl:default", "") or type(error).__name__
            except ValueError:
                problem = "its reply is not JSON"
            else:
                problem = f"HTTP {status}: {self._message(content)}"
                if status < 500 and status not in _PASSING:
                    raise self._refusal(status, problem)
            if pause is not None:
                await asyncio.sleep(max(asked_pause, pause * random.uniform(0.75, 1.25)))
        if status in (200, 500) and self._last_answer > began:  # It answers others, so the fault is this request's.
            raise Rejected(f"The judge failed on this request: {problem}")
        raise ServerDown(f"The judge at {self.name} does not answer: {problem}. Check that it is running.", status)

    def _refusal(self, status: int, problem: str) -> Exception:
        if status in (401, 403):
            return InputError(f"The judge at {self.name} wants a key ({problem}). Put it in LOCALEVAL_API_KEY.")
        if status in (404, 405) or status < 400:
            return InputError(f"The judge at {self.name} gave {problem}. Check the URL, which often ends in /v1.")
        if status == 413 or PAST_THE_WINDOW.search(problem):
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
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status


def _timeout() -> float:
    text = os.environ.get("LOCALEVAL_TIMEOUT") or "600"
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise InputError(f"LOCALEVAL_TIMEOUT is {text!r}. Set it to a number of seconds, such as 600.")
    return float(text)
