"""`/v1/models` and `/v1/chat/completions`, as OpenAI's clients expect them."""

import asyncio
import time
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import ValidationError

from hf_relatedness.base.errors import InputError
from hf_relatedness.serving.batcher import Batcher, BusyError, Job
from hf_relatedness.serving.chat_request import ChatRequest, cause_of
from hf_relatedness.serving.completion import Completion, error_body

PLAIN = ":plain"  # after a model's name: that model, unsteered


def refusal(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse(error_body(message, code), status, headers)


def chat_api(batcher: Batcher) -> APIRouter:
    router, menu, started = APIRouter(prefix="/v1"), batcher.menu, int(time.time())
    offered = {name + suffix: (name, bool(suffix)) for suffix in ("", PLAIN) for name in menu.responders}
    listening: set[asyncio.Task[None]] = set()  # the event loop holds tasks only weakly

    def described(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "hf-relatedness"}

    def unknown_model() -> Response:
        return refusal(404, "model_not_found", f"no such model; this server has {', '.join(offered)}")

    @router.get("/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": list(map(described, offered))})

    @router.get("/models/{name:path}")
    async def model(name: str) -> Response:
        return JSONResponse(described(name)) if name in offered else unknown_model()

    async def answer(request: Request) -> Response:
        body = ChatRequest.model_validate_json(await request.body())
        if (name := body.model or menu.name) not in offered:
            return unknown_model()
        own, plain = offered[name]
        chat = body.chat()
        choice = body.choice(own, chat.system)
        is_sampled = choice.temperature or menu.responders[own].strategy.is_sampled
        limit = body.max_completion_tokens or body.max_tokens
        job = Job(choice, chat.turns, plain, limit, body.seed if is_sampled else None)
        batcher.submit(job)
        listening.add(task := asyncio.create_task(_stop_on_disconnect(request, job)))
        task.add_done_callback(listening.discard)
        completion = Completion(job, name, body.stops)
        if not body.stream:
            return JSONResponse(await completion.whole())
        first = await anext(pieces := completion.pieces(), "")  # until then, an error can still be a status
        events = completion.stream(first, pieces, bool(body.stream_options and body.stream_options.include_usage))
        return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})

    @router.post("/chat/completions")
    async def chat_completions(request: Request) -> Response:
        try:
            return await answer(request)
        except ValidationError as error:
            return refusal(400, "invalid_request", cause_of(error))
        except InputError as error:
            return refusal(400, "invalid_request", str(error))
        except BusyError as error:
            return refusal(429, "busy", str(error), {"Retry-After": "2"})
        except Exception:  # the batcher has logged it, and its text may hold paths
            return refusal(500, "server_error", "the reply could not be written")

    return router


async def _stop_on_disconnect(request: Request, job: Job) -> None:
    """The end of a response counts as one too."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    job.request.stopped.set()
