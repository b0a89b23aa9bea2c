"""Steering as a `custom_generate` repository, so that `model.generate(custom_generate=...)` steers any model."""

from contextlib import ExitStack
from dataclasses import asdict
from pprint import pformat
from typing import Any

from hf_relatedness.base.defaults import DEFAULT_INDEX
from hf_relatedness.base.names import Name, is_local
from hf_relatedness.decoding.planner import default_index
from hf_relatedness.decoding.strength import alpha_of
from hf_relatedness.exports.destination import export_to, require_destination
from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import INSTALL, Card
from hf_relatedness.hub.contents import STEERING_CODE
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.loading import listed, load_index
from hf_relatedness.index.subjects import Preferences
from hf_relatedness.replying.custom_generate import FORMAT_VERSION
from hf_relatedness.replying.settings import Settings

# In a `try`, or transformers would tell users to install whatever has this name on PyPI.
_CODE = '''"""Steers generate() toward the subject of the user's message."""

try:
    from hf_relatedness import steered_generate
except ImportError as error:
    raise ImportError({install!r}) from error

STEERING = {steering}


def generate(model, **arguments):
    return steered_generate(model, STEERING, **arguments)
'''
_SNIPPET = """
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
chat = [{"role": "user", "content": "I just adopted a puppy!"}]
batch = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
output = model.generate(**batch, max_new_tokens=40, custom_generate=REPO, trust_remote_code=True)
print(tokenizer.decode(output[0]))
"""


def export_steering(
    output: Name | None = None,
    *,
    repo_id: str | None = None,
    settings: Name | None = None,
    private: bool = True,
    overwrite: bool = False,
    **given: Any,
) -> str | None:
    """Write the folder `output`, or push to `repo_id` and return its URL, or both.

    `given` are `index`, `strength` or `alpha`, `form`, `topics`, `never` and `allow_offensive`, as for
    `Responder.from_pretrained`. An index that is a local folder is copied in, and so are several, as one.
    """
    require_destination(output, repo_id)
    steering = _steering(settings, {name: value for name, value in given.items() if value is not None})
    names = steering["index"]
    named = load_index(names, "en", False, default_index) if names else None  # a mistyped name must not be published
    if steering["form"] == "paper":
        (named or RelatednessIndex.from_encoder()).in_form("paper")
    index = named if len(names) > 1 or any(map(is_local, names)) else None
    steering["index"] = next(iter(names), None)
    card = Card(
        "Steering for any language model, toward the subject of the user's message.",
        _SNIPPET,
        data=index.data if index else None,
        settings=steering | ({"index": "in this repository"} if index else {}),
        metadata={"library_name": "transformers"},
        tags=["custom_generate"],
    )
    with ExitStack() as stack:
        index_files = stack.enter_context(index.as_files()) if index else {}

        def files(home: str) -> transfer.Files:
            own = {"format_version": FORMAT_VERSION} | steering | ({"index": home} if index else {})
            code = _CODE.format(install=INSTALL, steering=pformat(own, sort_dicts=False))
            return {**index_files, STEERING_CODE: code.encode()}

        return export_to(output, repo_id, "exported steering", files, card, private, overwrite)


def _steering(settings: Name | None, given: dict[str, Any]) -> dict[str, Any]:
    """As plain values, checked now rather than at each user's first call."""
    if settings is not None:
        given = Settings.from_pretrained(settings).under(given | {"model": None, "backward_model": None})
        tuned = given.pop("strategy")
        given["strategy"] = {name: getattr(tuned, name) for name in ("anti_lm", "anti_lm_weight", "anti_lm_words")}
    form = given.get("form", "default")
    alpha = float(alpha_of(given.get("strength"), given.get("alpha"), form))
    preferences = Preferences(given.get("topics", ()), given.get("never", ()), bool(given.get("allow_offensive")))
    others = {name: given.get(name) for name in ("system", "strategy")}
    names = [str(name) for name in listed(given.get("index"))]
    return {
        "index": [] if names == [DEFAULT_INDEX] else names,
        "alpha": alpha,
        "form": form,
        **asdict(preferences),
        **others,
    }
