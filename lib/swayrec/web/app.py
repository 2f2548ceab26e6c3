"""The service's routes."""

import contextlib
import logging
import socket
import threading
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pydantic_core
import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from swayrec.errors import InputError, SettingsError, SetupError
from swayrec.progress import log
from swayrec.web import answers, bodies
from swayrec.web.api_docs import docs_page
from swayrec.web.guard import Guard, is_loopback
from swayrec.web.live import Live
from swayrec.web.metrics import Metrics
from swayrec.web.ratings import TakenIdError

_PAGE = Path(__file__).with_name("page")
SHORTEST_TOKEN = 16
Count = Annotated[int, Query(ge=1, le=bodies.MOST_K)]
Text = Annotated[str, Query(max_length=200)]


def _json(content: Any, status: int = 200) -> Response:
    """Answers come straight from Arrow, so they need no second check."""
    return Response(
        pydantic_core.to_json(content, inf_nan_mode="null"), status, media_type="application/json"
    )


def _gives(model: type) -> dict[str, Any]:
    return {"responses": {200: {"model": model}, "4XX": {"model": bodies.Refusal}}}


def create_app(live: Live, token: str | None) -> FastAPI:
    @contextlib.asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=live.watch, args=(stop,), daemon=True).start()
        yield
        stop.set()

    app = FastAPI(
        title="swayrec", summary="Lists for groups.", lifespan=watching, docs_url=None, redoc_url=None
    )
    metrics, ratings = Metrics(live), live.ratings
    app.add_middleware(Guard, token=token)
    app.add_middleware(metrics.counting)
    app.mount("/page", StaticFiles(directory=_PAGE))
    for kind in (InputError, SettingsError, UnicodeEncodeError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refusal)

    @app.post("/recommend", **_gives(bodies.ItemList))
    def recommend(body: bodies.OneList) -> Response:
        """One group's list."""
        return _json(answers.one_list(live.served, ratings, body))

    @app.post("/recommend/batch", **_gives(bodies.ItemLists))
    def recommend_batch(body: bodies.ManyLists) -> Response:
        """Many groups' lists, in the order of the requests."""
        return _json(answers.many_lists(live.served, ratings, body))

    @app.get("/similar", **_gives(bodies.ItemList))
    def similar(item_id: str, k: Count = 10) -> Response:
        """The items most like one."""
        served = live.served
        return _json(
            {
                "model_version": served.version,
                "items": served.items.described(served.local.similar(item_id, k)),
            }
        )

    @app.get("/items", **_gives(bodies.ItemList))
    def search_items(q: Text = "", k: Count = 10) -> Response:
        """The items whose titles hold all the words of `q`. With none, the most chosen."""
        served = live.served
        return _json({"model_version": served.version, "items": served.items.search(q, k)})

    @app.get("/users")
    def find_users(q: Text = "", k: Count = 10) -> Response:
        """The user whose id is `q`, then any whose ids start so among a few thousand."""
        users = live.served.export.users
        exact = users.rows_of(pa.array([q]))
        found = [q] * bool(exact and len(exact)) + [
            each for each in live.served.some_users if each.startswith(q)
        ]
        return _json({"users": [*dict.fromkeys(found)][:k]})

    @app.post("/ratings", status_code=201)
    def rate(body: bodies.Rating) -> Response:
        """Keep a rating. It counts in the user's next list, and `update` learns from it."""
        try:
            taken = answers.take_rating(live.served, ratings, body)
        except TakenIdError as error:
            return _json({"error": str(error)}, 409)
        except OSError as error:
            log.warning(f"A rating was not kept: {error}")
            return _json(
                {"error": "The folder for ratings cannot be written, so the rating was not kept."}, 503
            )
        return _json(taken, 201 if taken["is_new"] else 200)

    @app.get("/model")
    def describe_model() -> Response:
        """Its version and its dimensions."""
        return _json(answers.about(live.served))

    @app.get("/health")
    async def health() -> Response:
        """The process answers."""
        return _json({"status": "ok"})

    @app.get("/ready")
    async def ready() -> Response:
        """A model is loaded and warm. `is_latest` is false while the export in the folder is being refused."""
        return _json({"model_version": live.served.version, "is_latest": live.problem is None})

    @app.get("/metrics")
    def prometheus_metrics() -> Response:
        """For Prometheus."""
        return metrics.page()

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse(docs_page(app.openapi()))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    return app


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    if isinstance(error, UnicodeEncodeError):
        return _json({"error": "The request holds text that is not Unicode."}, 422)
    if not isinstance(error, RequestValidationError):
        return _json({"error": str(error).encode(errors="replace").decode()}, 422)
    problems = (
        f"{'.'.join(map(str, each['loc'][1:])) or 'the body'}: {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()[:10]
    )
    return _json({"error": "\n".join(problems).encode(errors="replace").decode()}, 422)


def serve(
    folder: Path, host: str, port: int, token: str | None, ratings: Path | None, plugins: Collection[str]
) -> None:
    if not token and not is_loopback(host):
        raise SettingsError(
            f"Others can reach {host}, so it takes a token. Set SWAYREC_TOKEN to a long random text."
        )
    if token and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise SettingsError(f"The token must have {SHORTEST_TOKEN} characters or more, in ASCII.")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    folder, listener = folder.absolute(), _listen(host, port)
    ratings = ratings or folder.with_name(f"{folder.name}_ratings")
    live = Live(folder, ratings, plugins)
    listener.listen()
    address = f"[{host}]" if ":" in host else host
    log.info(f"Serving model version {live.served.version} at http://{address}:{listener.getsockname()[1]}")
    log.info(f"Ratings go to {ratings}. Name that folder as inputs.ratings, and `update` learns from them.")
    config = uvicorn.Config(create_app(live, token), log_level="warning", server_header=False)
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Bound before the slow start, so that a port in use is told at once. It refuses connections until then."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return listener
