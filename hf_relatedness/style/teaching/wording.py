"""What a teacher is told, in each language. A small model follows examples better than instructions."""

from collections.abc import Sequence
from typing import NamedTuple


class Task(NamedTuple):
    system: str
    examples: Sequence[tuple[str, str]] = ()  # a text, and the answer to it


class Wording(NamedTuple):
    improvise: str
    rewrite: str
    typical_words: str
    draft: str
    make_plain: Task
    find_names: Task
    find_own_name: Task
    ask_about: Task  # a question and its answer on each line, with a bar between them


WORDINGS = {
    "en": Wording(
        improvise="Answer in character, with a strong and distinctive way of talking, in under 25 words. Speech only.",
        rewrite=(
            "You get a dull line that you are to say to a friend. Reword it as only you would, strongly in character, "
            "with your own vocabulary, grammar and turns of phrase throughout. Keep its subject and its meaning. Never "
            "answer it: if it asks the friend something, ask that too. Use under 25 words, and add no names."
        ),
        typical_words="You often say: {}.",
        draft='Reword: "{}"',
        make_plain=Task(
            "Say what the line means, in short, dull, standard modern English.",
            [
                ("Arr, ye'll not be layin' a finger on me rum, ye bilge rat!", "Do not touch my rum."),
                ("And would you not grant, sir, that haste is ever the parent of error?", "Hurrying causes mistakes."),
                ("omg nooo my phone died lol, so done w/ today", "My phone died. It has been a bad day."),
            ],
        ),
        find_names=Task(
            "List the proper names in the text: of people, pets, streets and towns. Most texts have none.",
            [
                ("ta love, tell kev im at birch road", "kev, birch road"),
                ("Aye, thou art late, good sir, and a knave besides.", "none"),
                ("nah bruv, is biscuit fed? priya said she did it lol", "biscuit, priya"),
                ("omg hun thats proper mad innit", "none"),
            ],
        ),
        find_own_name=Task(
            "Give the name of the character who is described.",
            [("Old Wren, a ferryman who hates his brother Col", "Old Wren"), ("a shy baker from Leeds", "none")],
        ),
        ask_about=Task(
            "You get a fact about a character; he or she in it is that character. Write two short questions that a "
            "stranger might ask the character, each with the character's short answer.",
            [
                (
                    "Wren is 52 and rows the ferry.",
                    "How old are you? | I am 52 years old.\nWhat do you do? | I row the ferry.",
                ),
                (
                    "She shares a loft in Saltby with a parrot, Col.",
                    "Where do you live? | I live in a loft in Saltby.\nAny pets? | Yes, I have a parrot called Col.",
                ),
            ],
        ),
    ),
    "ja": Wording(
        improvise="その人物になりきり、特徴のある口調で、40字以内のせりふだけを日本語で返してください。",
        rewrite=(
            "あなたが友人に言うせりふが届きます。話題と意味は変えず、あなたらしい一人称、語尾、言い回しに直して"
            "ください。返事はせず、質問は質問のまま残します。50字以内の日本語で、人名は足さないでください。"
        ),
        typical_words="あなたがよく使う言葉: {}。",
        draft="言い換え:「{}」",
        make_plain=Task(
            "せりふを、意味を変えずに、癖のない短い「です・ます」調に直してください。",
            [
                ("わしの茶に触るでないぞ、小僧め。", "私のお茶に触らないでください。"),
                ("めっちゃ腹減ったわ、なんか食べに行かへん？", "おなかがすきました。食事に行きませんか？"),
            ],
        ),
        find_names=Task(
            "文中の固有名詞（人、ペット、地名）を挙げてください。",
            [
                ("けんちゃんに桜町にいるって言っといて\nポチは寝たよ", "けん, 桜町, ポチ"),
                ("よいお天気ですわね。", "none"),
            ],
        ),
        find_own_name=Task(
            "説明されている人物の名前を答えてください。",
            [("渡し守の源三。弟の平太が苦手", "源三"), ("内気なパン職人", "none")],
        ),
        ask_about=Task(
            "ある人物についての事実が届きます。本人への質問を二つと、本人の答えを書いてください。",
            [
                (
                    "源三は52歳で、渡し舟を漕いでいる。",
                    "おいくつですか？ | 52歳です。\nお仕事は何ですか？ | 渡し舟を漕いでいます。",
                ),
                (
                    "彼は塩浜で、オウムのピーと暮らす。",
                    "お住まいは？ | 塩浜に住んでいます。\nペットはいますか？ | オウムのピーがいます。",
                ),
            ],
        ),
    ),
}
