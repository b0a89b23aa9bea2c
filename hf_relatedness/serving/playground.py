"""A page that shows a message's plain and steered replies side by side."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.decoding.strength import DEFAULT_ALPHAS, STRENGTHS
from hf_relatedness.replying.request import Reply
from hf_relatedness.replying.responder import Responder
from hf_relatedness.serving import panels
from hf_relatedness.serving.batcher import LONGEST_QUEUE, Batcher, BusyError, Job
from hf_relatedness.serving.menu import Choice, Menu

_HERE = Path(__file__).parent
_LONGEST_MESSAGE = 2_000
_FRAME = 0.04  # seconds between updates
_USUAL = "default"
_EXAMPLES = {
    "en": ["We're watching the Super Bowl tonight.", "I started learning the guitar.", "My laptop died again."],
    "ja": ["最近ギターを習い始めました。", "週末は京都に行きます。", "子犬を飼い始めました。"],
}

# The system's fonts, so that the page asks nothing of any other server.
PAGE: dict[str, Any] = {
    "theme": gr.themes.Base(
        primary_hue="teal", neutral_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    ).set(body_text_color_subdued="*neutral_500"),
    "css": (_HERE / "playground.css").read_text(encoding="utf-8"),
    "footer_links": [],
    "run_history": False,
    "enable_monitoring": False,
    "ssr_mode": False,
    "mcp_server": False,
    "pwa": False,
    "show_error": False,
    "max_file_size": 1,
}


def playground(batcher: Batcher) -> gr.Blocks:
    menu = batcher.menu
    own = menu.responders[menu.name]
    named = {DEFAULT_ALPHAS[own.form] * share: name for name, share in STRENGTHS.items()}
    first_strength = named.get(own.alpha, f"{own.alpha:g}")  # tuned settings may lie between the names

    async def compare(message: str, strength: Any, strategy: str, style: str) -> AsyncIterator[tuple[str, str]]:
        choice = Choice(style, strength if strength in STRENGTHS else None, None if strategy == _USUAL else strategy)
        try:
            async for frame in _frames(batcher, choice, message):
                yield frame
        except (BusyError, InputError) as error:
            raise gr.Error(panels.escaped(str(error)), print_exception=False) from error

    page = gr.Blocks(title="hf-relatedness", analytics_enabled=False)
    with page:
        gr.HTML(panels.heading(menu.name))
        message = gr.Textbox(
            label="Your message",
            placeholder="Say something",
            max_length=_LONGEST_MESSAGE,
            submit_btn="Send",
            autofocus=True,
        )
        with gr.Row(elem_id="examples"):
            texts = _EXAMPLES[own.index.language if own.index else "en"]
            examples = [gr.Button(text, size="sm", min_width=0, scale=0) for text in texts]
        with gr.Row(elem_id="controls"):
            strengths = list(dict.fromkeys([*STRENGTHS, first_strength]))
            strength = gr.Radio(strengths, value=first_strength, label="Strength", scale=2, min_width=300)
            strategy = gr.Dropdown([_USUAL, *STRATEGIES], label="Strategy", filterable=False, min_width=140)
            styles = [("none" if name == menu.name else name, name) for name in menu.responders]
            style = gr.Dropdown(styles, label="Style", filterable=False, min_width=140)
        with gr.Row(elem_id="replies"):
            script = (_HERE / "playground.js").read_text(encoding="utf-8")
            plain = gr.HTML(panels.plain(None), elem_id="plain", js_on_load=None)
            steered = gr.HTML(panels.steered(None), elem_id="steered", js_on_load=script)

        comparing: dict[str, Any] = {
            "fn": compare,
            "inputs": [message, strength, strategy, style],
            "outputs": [plain, steered],
            "show_progress": "hidden",
            "trigger_mode": "always_last",
            "concurrency_limit": 16,
            "concurrency_id": "compare",
        }
        gr.on([message.submit, strength.input, strategy.input, style.input], api_name="compare", **comparing)
        for button in examples:
            chosen = button.click(None, button, message, js="text => text")
            chosen.then(api_visibility="private", **comparing)
    page.queue(max_size=LONGEST_QUEUE, api_open=False)
    return page


def launch(responder: Responder, styles: Sequence[str] = ()) -> None:
    """The playground alone, on Gradio's own server, as a Space runs it."""
    playground(Batcher(Menu(responder, styles))).launch(**PAGE)


async def _frames(batcher: Batcher, choice: Choice, message: str) -> AsyncIterator[tuple[str, str]]:
    """Both panels, again and again as their replies grow. The two share a batch."""
    if not (message := (message or "").strip()):
        yield panels.plain(None), panels.steered(None)
        return
    if len(message) > _LONGEST_MESSAGE:
        raise InputError(f"a message may have {_LONGEST_MESSAGE:,} characters at most")
    jobs, texts = [Job(choice, [message], plain) for plain in (True, False)], ["", ""]

    async def follow(side: int) -> None:
        async for event in jobs[side].events():
            texts[side] = event.text if isinstance(event, Reply) else texts[side] + event

    async def explained() -> str:
        await follow(1)
        return await asyncio.to_thread(_explained, batcher.menu, choice, message, texts[1])

    batcher.submit(*jobs)
    plain, steered = asyncio.create_task(follow(0)), asyncio.create_task(explained())
    both = asyncio.gather(plain, steered, return_exceptions=True)  # they fail together, and one error is enough
    try:
        while True:
            is_over = both.done()
            right = steered.result() if steered.done() else panels.steered(texts[1], is_growing=True)
            yield panels.plain(texts[0], is_growing=not plain.done()), right
            if is_over:
                return
            await asyncio.sleep(_FRAME)
    finally:  # also when the page is closed
        for job in jobs:
            job.request.stopped.set()


def _explained(menu: Menu, choice: Choice, message: str, reply: str) -> str:
    responder = menu.changed(choice)
    return panels.steered(reply, responder.explain(message, reply), responder.index.kind if responder.index else "")
