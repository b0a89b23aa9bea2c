"""A conversation with a graph's facts in it. Told only to use them, a small model repeats a complaint back."""

from collections.abc import Sequence

from hf_relatedness.index.explanation import Fact
from hf_relatedness.text.chats import Chat

_TURN = {"en": "Facts:\n{facts}\n\nMessage: {message}", "ja": "事実:\n{facts}\n\nメッセージ: {message}"}
# Facts, a message and its answer.
_EXAMPLES = {
    "en": [
        (
            ["flicker fixed by starter fuse", "desk lamp has part starter fuse", "Lumo 3 is a desk lamp"],
            "my lumo keeps flickering",
            "To stop the flickering, try a new starter fuse in your Lumo 3.",
        ),
        (
            ["Tarn is a tent", "tent has warranty 6 years", "Tarn costs $140"],
            "how long is the tarn covered for?",
            "The Tarn has a warranty of 6 years.",
        ),
        (["stain fixed by linen soap"], "Ugh, the tablecloth is stained.", "For a stain, try the linen soap."),
    ],
    "ja": [
        (
            ["ちらつき 対処 点灯管", "ルモ3 種類 電気スタンド"],
            "ルモがちらつきます",
            "ルモ3の点灯管を交換してみてください。",
        ),
        (["ターン 種類 テント", "テント 保証 6年"], "ターンの保証は何年ですか？", "ターンの保証は6年です。"),
    ],
}


def with_facts(chat: Chat, facts: Sequence[Fact], language: str) -> Chat:
    """The examples come first and the facts last, so that all before those stays cached."""

    def told(lines: Sequence[object], message: str) -> str:
        return _TURN[language].format(facts="\n".join(f"- {line}" for line in lines), message=message)

    if not facts:
        return chat
    examples = [turn for lines, message, answer in _EXAMPLES[language] for turn in (told(lines, message), answer)]
    return chat._replace(turns=[*examples, *chat.turns[:-1], told(facts, chat.turns[-1])])
