"""The viewer's routes, and who may use them."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from aiohttp import BasicAuth, web
from pydantic import ValidationError

from localeval.core.errors import InputError, LocalevalError
from localeval.core.serialization import to_json
from localeval.judges.chat.http import api_key, is_loopback
from localeval.report.html import render_page
from localeval.store.datasets import Datasets
from localeval.store.labels import LabelStore
from localeval.store.search import RowSearch
from localeval.utils.listening import address_of, listen
from localeval.utils.paths import home_path
from localeval.workflows.viewer import labelling, pages, review, rows

Handler: TypeAlias = Callable[[web.Request], Awaitable[web.StreamResponse]]

DEFAULT_PORT = 8770

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


def view(run: str | None, host: str, port: int | None, ready: Callable[[str], None]) -> None:
    """Runs until it is interrupted. `ready` is told the address."""
    key = "" if is_loopback(host) else api_key()
    if not key and not is_loopback(host):
        raise InputError(
            f"--host {host} is not a loopback address, so it needs a key. Set LOCALEVAL_API_KEY, such as to the output "
            "of `openssl rand -hex 24`. A browser then asks for it as the password."
        )
    with RowSearch(home_path()) as store:
        path = f"/runs/{store.find(run).id}" if run else "/"
    try:
        listener = listen(host, DEFAULT_PORT if port is None else port)
    except InputError:
        if port is not None:
            raise
        listener = listen(host, 0)

    async def serve() -> None:
        runner = web.AppRunner(_application(key), access_log=None)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        ready(address_of(listener, host) + path)
        await asyncio.Event().wait()

    with listener:
        asyncio.run(serve())


def _application(key: str) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        _admit(request, key)
        return await handler(request)

    def of_run(work: Callable[..., Any], form: Any = None) -> Handler:
        return _handler(RowSearch, lambda store, name, *given: work(store, store.resolve(name), *given), form)

    async def compare(request: web.Request) -> web.StreamResponse:
        return await _handler(RowSearch, lambda store: pages.comparison_page(store, request.query.getall("run", [])))(
            request
        )

    application = web.Application(middlewares=[guarded], client_max_size=8 << 20)
    application.add_routes(
        [
            web.get("/", _handler(RowSearch, pages.runs_page, pages.RunsQuery)),
            web.get("/compare", compare),
            web.get("/runs/{name}", of_run(pages.one_run_page)),
            web.get("/runs/{name}/label", of_run(lambda _, *given: pages.label_page(*given), pages.LabelQuery)),
            web.get(
                "/datasets",
                _handler(Datasets, lambda store: render_page("datasets.html", (), True, datasets=store.all())),
            ),
            web.get("/datasets/{name}", _handler(Datasets, review.dataset_page, review.DatasetQuery)),
            web.get("/api/progress", _handler(RowSearch, pages.progress)),
            web.get("/api/runs/{name}/rows", of_run(rows.find_rows, rows.RowQuery)),
            web.get("/api/runs/{name}/next", of_run(labelling.next_row, labelling.QueueQuery)),
            web.get("/api/runs/{name}/agreement", of_run(labelling.agreement, labelling.QueueQuery)),
            web.post("/api/runs/{name}/labels", of_run(labelling.save_label, labelling.GivenLabel)),
            web.post("/api/guest", _handler(LabelStore, labelling.rename_guest, labelling.Renaming)),
            web.post("/api/datasets/{name}/review", _handler(Datasets, review.save_review, review.Review)),
        ]
    )
    return application


def _admit(request: web.Request, key: str) -> None:
    """Another site can reach loopback under a name of its own, or have the browser send a form here."""
    host = request.headers.get("Host", "")
    if key:
        given = request.headers.get("Authorization", "")
        with suppress(ValueError):
            given = BasicAuth.decode(given, "utf-8").password
        if not hmac.compare_digest(given.removeprefix("Bearer ").encode(errors="replace"), key.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="localeval"'}
            raise web.HTTPUnauthorized(headers=challenge, text="Give the viewer's key as the password, with any name.")
    elif not _names_loopback(host):
        raise web.HTTPForbidden(text="The viewer answers only at localhost, 127.0.0.1 or [::1].")
    if request.method not in ("GET", "HEAD"):
        is_own = request.headers.get("Origin", f"://{host}").partition("://")[2] == host
        if not is_own or request.content_type != "application/json":
            raise web.HTTPForbidden(text="Only the viewer's own pages may write to it.")


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    return False


def _handler(kind: Any, work: Callable[..., Any], form: Any = None) -> Handler:
    """`work` gets an open store, the name in the path, and the query or body as its `form`. Text is a page."""

    async def handle(request: web.Request) -> web.StreamResponse:
        body = await request.read()

        def answer() -> Any:
            given = form and (form.model_validate_json(body) if body else form.model_validate(dict(request.query)))
            with kind(home_path()) as store:
                return work(store, *request.match_info.values(), *[given] * bool(form))

        try:
            found = await asyncio.to_thread(answer)
        except ValidationError as error:
            problem = error.errors()[0]
            return _refusal(request, 400, f"{'.'.join(map(str, problem['loc'])) or 'The request'}: {problem['msg']}.")
        except LocalevalError as error:
            status = 404 if str(error).startswith("There is no") else 400 if isinstance(error, InputError) else 500
            return _refusal(request, status, str(error))
        return _response(
            200, *((found, "text/html") if isinstance(found, str) else (to_json(found), "application/json"))
        )

    return handle


def _refusal(request: web.Request, status: int, message: str) -> web.Response:
    if request.path.startswith("/api/"):
        return _response(status, message, "text/plain")
    return _response(status, render_page("problem.html", (), True, message=message), "text/html")


def _response(status: int, text: str, kind: str) -> web.Response:
    return web.Response(
        status=status, body=text.encode(errors="replace"), content_type=kind, charset="utf-8", headers=_HEADERS
    )
