"""The chat API and the playground, as one application on one port."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import gradio
import uvicorn
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from hf_relatedness.replying.responder import Responder
from hf_relatedness.serving.batcher import Batcher
from hf_relatedness.serving.chat_api import chat_api
from hf_relatedness.serving.guard import Guard
from hf_relatedness.serving.menu import Menu
from hf_relatedness.serving.playground import PAGE, playground

_LOCAL_PAGES = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"  # front ends that run in a browser
_MOST_CONNECTIONS = 512


def create_app(responder: Responder, styles: Sequence[str] = (), *, api_key: str | None = None) -> FastAPI:
    """An ASGI application. Without `api_key`, it answers only requests that are addressed to loopback."""
    batcher = Batcher(Menu(responder, styles))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(batcher.close)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.batcher = batcher
    app.include_router(chat_api(batcher))
    app.add_middleware(Guard, api_key=api_key or None)
    app.add_middleware(CORSMiddleware, allow_origin_regex=_LOCAL_PAGES, allow_methods=["*"], allow_headers=["*"])
    gradio.mount_gradio_app(app, playground(batcher), "/", **PAGE)
    return app


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="warning", limit_concurrency=_MOST_CONNECTIONS, timeout_graceful_shutdown=2)
        )
        self._batcher: Batcher = app.state.batcher

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Replies end first, or uvicorn would wait for them and then cancel each with a traceback."""
        await asyncio.to_thread(self._batcher.close)
        await super().shutdown(sockets)


def run(app: FastAPI, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        Server(app).run([listener])
