"""`hf-relatedness serve`."""

import os
from typing import Annotated

from typer import Option

from hf_relatedness.base import terminal
from hf_relatedness.cli import options
from hf_relatedness.serving.address import listen, url_of


def serve(
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any that is free.")] = 7860,
    host: Annotated[str, Option(help="Any other than loopback needs --api-key.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, Option(envvar="HF_RELATEDNESS_API_KEY", help="Asked of API clients and of browsers.")
    ] = None,
    model: options.Model = None,
    runtime: options.Runtime = None,
    styles: options.Styles = None,
    style_strength: options.StyleStrength = 1.0,
    system: options.System = None,
    max_new_tokens: options.MaxNewTokens = 128,
    context_size: options.ContextSize = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    index: options.Index = None,
    strength: options.Strength = None,
    topics: options.Topics = None,
    never: options.Never = None,
    allow_offensive: options.AllowOffensive = False,
    alpha: options.Alpha = None,
    strategy: options.Strategy = None,
    form: options.Form = None,
    backward_model: options.BackwardModel = None,
    settings: options.Settings = None,
) -> None:
    """Serve the playground and an OpenAI-compatible chat API."""
    flags = options.responder_flags(locals())
    with listen(host, port, api_key) as listener:
        if styles and not (model or settings):
            from hf_relatedness.models.saved_style import base_of

            flags["model"] = base_of(styles[0])
        responder = options.load_responder(**flags)
        responder.warm_up()
        os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
        from hf_relatedness.serving.app import create_app, run

        app, url = create_app(responder, styles or (), api_key=api_key), url_of(listener)
        terminal.note(f"The playground is at {url} and the chat API at {url}/v1. Ctrl-C stops them.")
        run(app, listener)
