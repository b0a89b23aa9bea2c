"""The body of a chat completion request, and what it means to a `Responder`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from hf_relatedness.decoding.strength import Strength
from hf_relatedness.serving.menu import Choice
from hf_relatedness.text.chats import Chat, from_turns

Stop = Annotated[str, Field(min_length=1, max_length=200)]

_CAUSES = {  # by field, where pydantic's own words would mislead
    "content": "only text is supported",
    "stop": "give up to 16 texts, of 1 to 200 characters each",
    "never": "give a list of words or phrases",
    "n": "only one choice is supported",
    "logprobs": "they are not supported",
    "tools": "they are not supported",
    "response_format": "only text is supported",
}


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ResponseFormat(BaseModel):
    type: Literal["text"]


class ChatRequest(BaseModel):
    """What cannot be honoured is refused. Other fields that front ends send, such as penalties, are ignored."""

    model: str | None = None
    messages: Annotated[list[Message], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    strength: Strength | None = None  # ours
    never: list[str] | str | None = None  # ours; with the server's own

    n: Literal[1] | None = None
    logprobs: Literal[False] | None = None
    tools: Annotated[list[Any], Field(max_length=0)] | None = None
    response_format: ResponseFormat | None = None

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []

    def chat(self) -> Chat:
        return from_turns([message.model_dump() for message in self.messages])

    def choice(self, model: str, system: str | None) -> Choice:
        top_p = 1.0 if self.top_p is None else self.top_p
        temperature = 1.0 if self.temperature is None and top_p < 1 else self.temperature
        never = (self.never,) if isinstance(self.never, str) else tuple(self.never or ())
        return Choice(model, self.strength, None, system, temperature, top_p if temperature else 1.0, never)


def cause_of(error: ValidationError) -> str:
    first = error.errors()[0]
    path = list(map(str, first["loc"]))
    for depth, name in enumerate(path, 1):
        if name in _CAUSES:
            return f"{'.'.join(path[:depth])}: {_CAUSES[name]}"
    return f"{'.'.join(path) or 'body'}: {first['msg']}"
