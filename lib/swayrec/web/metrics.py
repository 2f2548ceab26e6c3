"""What the service tells Prometheus."""

import time

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from swayrec.web.live import Live

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 5)


class Metrics:
    def __init__(self, live: Live) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "swayrec_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "swayrec_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=_BUCKETS
        )
        gauges = {
            "model_version": ("The version that is served.", lambda: live.served.version),
            "model_published_seconds": (
                "When it was published.",
                lambda: live.served.export.description.published.timestamp(),
            ),
            "export_refused": ("1 while the export in the folder is bad.", lambda: live.problem is not None),
        }
        for name, (meaning, read) in gauges.items():
            Gauge(f"swayrec_{name}", meaning, registry=registry).set_function(read)

    def page(self) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def counting(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            began, status = time.perf_counter(), 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:
                if scope["type"] == "http":
                    route = getattr(
                        scope.get("route"), "path", "other"
                    )  # never the path, which anyone can choose
                    self._requests.labels(route, status).inc()
                    self._seconds.labels(route).observe(time.perf_counter() - began)

        return counted
