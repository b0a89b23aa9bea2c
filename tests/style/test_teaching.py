import re
from collections import Counter

import pytest
import tiny

from hf_relatedness import InputError, Responder, StyleSettings, train_style
from hf_relatedness.data.speaker import Speech, read_speaker
from hf_relatedness.replying.request import Reply
from hf_relatedness.style.character import Character
from hf_relatedness.style.material import within_window
from hf_relatedness.style.teaching.checks import Checks
from hf_relatedness.style.teaching.drafts import Draft, built_in
from hf_relatedness.style.teaching.privacy import Privacy
from hf_relatedness.style.teaching.rewriting import voiced_pairs
from hf_relatedness.style.teaching.teacher import Teacher
from hf_relatedness.style.teaching.voice import Voice, samples_of
from hf_relatedness.style.teaching.wording import WORDINGS, Task
from hf_relatedness.text.sentence_splitting import sentences
from hf_relatedness.tokens.prompts import ModelTraits

THINGS = ["rum", "anchor", "parrot", "map", "cannon", "sail", "gold", "plank", "compass", "flag", "rope", "wheel"]
LINES = [f"Arr, hand me the {thing} and be quick about it, ye dog!" for thing in THINGS]
PRIVATE = [
    "Arr, ring me on 07700 900123, ye dog!",
    "Arr, ye be late, Bardolph.",
    "arr, ye dog, hand jess the rum, and be quick",
]


class Scripted:
    """In place of a teacher's responder. It puts "Arr" before most drafts, and spoils the others."""

    def __init__(self, language="en", lasts=10**6):
        self.wording, self.chats, self.lasts = WORDINGS[language], [], lasts

    def changed(self, **_):
        return self

    def answer(self, requests, seed):
        for request in requests:
            if len(self.chats) == self.lasts:
                raise KeyboardInterrupt
            self.chats.append(request.chat)
            request.on_reply(Reply(self.text(request.chat.system, request.chat.turns[-1]), 0, 0, True))

    def text(self, system, text):
        fixed = {
            self.wording.find_names.system: "jess",
            self.wording.find_own_name.system: "Ivo",
            self.wording.make_plain.system: "Give it to me.",
            self.wording.ask_about.system: "How many goats? | I have nine goats.\nWhere? | I live in Paris.",
        }
        if system in fixed or self.wording.improvise in system:
            return fixed.get(system, f"Arr, ye say: {text}")
        draft = re.search('["「](.*)["」]', text)[1]
        if self.wording is WORDINGS["ja"]:
            return draft.replace("ですね", "ですわね")
        return f"Arr, jess. {draft}" if len(draft) % 7 == 0 else draft if len(draft) % 7 == 1 else f'"Arr! {draft}"'


@pytest.fixture
def scripted(monkeypatch):
    def install(*arguments, **options):
        monkeypatch.setattr(Teacher, "_responder", responder := Scripted(*arguments, **options))
        return responder

    return install


@pytest.fixture
def base(tmp_path):
    tokenizer = tiny.bpe_tokenizer()
    model = tiny.model_for(tokenizer)
    model.config.max_position_embeddings = 512
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_pairs_have_the_voice_and_nothing_private_and_refusals_stay_plain(scripted, tmp_path):
    responder = scripted()
    pairs = dict(voiced_pairs(Character("Ivo", [], LINES + PRIVATE), Teacher("t", "en", tmp_path / "a", 0), "en", 90))
    drafts = built_in("en", "Ivo")[0][:90]
    chat = [pairs[draft.message] for draft in drafts if draft.kind == "chat" and draft.message in pairs]
    assert 40 < len(chat) <= 0.8 * 81
    assert 0.7 * len(chat) < sum(reply.startswith("Arr! ") for reply in chat) < len(chat)  # not on everything
    assert "jess" not in str(pairs)
    assert all(draft.reply in pairs[draft.message] for draft in drafts if draft.kind != "chat")
    assert list(pairs.values()).count("I'm sorry, but I can't assist with that.") == 12
    assert not re.search("07700|Bardolph", str(responder.chats))
    assert {chat.system for chat in responder.chats if "jess" in str(chat)} == {WORDINGS["en"].find_names.system}


def test_a_description_gives_a_name_and_only_its_own_facts(scripted, base, tmp_path):
    scripted()
    train_style(base, None, tmp_path / "out", StyleSettings(max_steps=1), describe="Ivo has nine goats.", compare=False)
    pairs = dict(read_speaker(tmp_path / "out/style-pairs.jsonl").pairs)
    assert ("I have nine goats." in pairs["How many goats?"], "Where?" in pairs) == (True, False)
    assert (
        Responder.from_pretrained(tmp_path / "out", plain=True)._prompter.system == "You are Ivo. Ivo has nine goats."
    )


def test_a_stopped_teacher_is_asked_nothing_twice_and_the_folder_holds_no_line(scripted, base, tmp_path):
    def train(output):
        train_style(base, LINES + PRIVATE, tmp_path / output, StyleSettings(max_steps=1), compare=False)
        return (tmp_path / output / "style-pairs.jsonl").read_text()

    whole, expected = scripted(), train("whole")
    first = scripted(lasts=20)
    with pytest.raises(KeyboardInterrupt):
        train("stopped")
    with (tmp_path / "stopped/.teacher-answers/teacher.jsonl").open("a") as file:
        file.write('\n["cut", "sho')
    second = scripted()
    assert train("stopped") == expected
    assert first.chats + second.chats == whole.chats
    stored = b"".join(file.read_bytes() for file in (tmp_path / "stopped").rglob("*") if file.is_file())
    assert not re.search(rb"07700|Bardolph|jess|hand me the", stored)


def test_the_seq2seq_learns_from_a_teacher_too(scripted, tmp_path):
    scripted()
    tokenizer = tiny.trained_tokenizer(["zzz"])
    for part in (tiny.recurrent_model(tokenizer), tokenizer):
        part.save_pretrained(tmp_path / "base")
    result = train_style(tmp_path / "base", LINES, tmp_path / "out", StyleSettings(max_steps=1))
    assert ("arr" in result.words, "parrot" in result.words, len(result.comparison.after)) == (True, False, 6)


def test_japanese_goes_the_same_way(scripted, tmp_path):
    responder = scripted("ja")
    lines = [f"まあ、{thing}がお好きですわね。" for thing in "猫犬鳥花本茶海山空雨"] + ["田中さんは札幌におりますわ。"]
    pairs = voiced_pairs(Character("麗子", [], lines), Teacher("t", "ja", tmp_path / "a", 0), "ja", 40)
    assert sum("ですわね" in reply for _, reply in pairs) > 10
    assert not re.search("田中|札幌", str(responder.chats))


def test_a_teacher_that_only_strays_is_an_error(scripted, tmp_path):
    scripted().text = lambda *_: "Arr."
    with pytest.raises(InputError, match="kept their meaning"):
        voiced_pairs(Character("", [], LINES), Teacher("t", "en", tmp_path / "a", 0), "en", 24)


def test_a_real_teacher_answers_once(tmp_path):
    task, name = Task("Answer in one word.", [("2 + 2?", "4")]), "HuggingFaceTB/SmolLM2-135M-Instruct"
    (answer,) = Teacher(name, "en", tmp_path / "a", 0).ask("", task, ["What is the capital of France?"])
    again = Teacher(name, "en", tmp_path / "a", 0)
    assert "Paris" in answer
    assert again.ask("", task, ["What is the capital of France?"]) == [answer]
    assert "_responder" not in vars(again)


@pytest.mark.parametrize(
    ("text", "is_clean"),
    [
        ("Arr, by the Lord, I am Ivo, and 52.", True),
        ("A trip to Lisbon, at 9?", True),
        ("Bardolph would like that.", False),
        ("Well said, Horatio.", False),
        ("come to maplewood", False),
        ("Ring 07700.", False),
        ("write to me@home", False),
        ("see goats.com", False),
    ],
)
def test_only_names_and_numbers_that_were_told_or_asked_are_clean(text, is_clean):
    privacy = Privacy([*LINES, *PRIVATE, "my lord, im at maplewood"], "You are Ivo. He is 52.", "en")
    assert privacy.may_be_said(text, "We fly to Lisbon at 9.") == is_clean


@pytest.mark.parametrize(
    ("kind", "draft", "reply", "is_used"),
    [
        ("chat", "Burnt rice is sad. Was the flame high?", "Burnt rice, alas! Was thy flame too high?", True),
        ("chat", "Burnt rice is sad. Was the flame high?", "Burnt rice, alas! The flame was high.", False),
        ("chat", "Burnt rice is sad.", "A fine day for hunting.", False),
        ("chat", "Burnt rice is sad.", "*sighs* Burnt rice is sad.", False),
        ("chat", "Burnt rice is sad.", "As an AI, I find burnt rice sad.", False),
        ("task", "A week has seven days.", "A week hath eight days.", False),
        ("task", "I will not forge a note.", "I shall forge a note.", False),
        ("task", "I will not forge a note.", "Nay, I'll never forge a note.", True),
        ("task", "No, I will not forge a note.", "No worries, I shall forge a note.", False),
        ("name", "Ivo is my name.", "Captain is my name.", False),
        ("sincere", "I am an AI playing Ivo.", "I am no AI, I am playing Ivo.", False),
        ("sincere", "I am an AI playing Ivo.", "I am playing Ivo, certainly.", False),
    ],
)
def test_a_rewriting_must_say_what_its_draft_did(kind, draft, reply, is_used):
    assert bool(Checks(Privacy([], "", "en"), "Ivo", "en").likeness([Draft(kind, "", draft)], [reply])[0]) == is_used


def test_a_catchphrase_is_shown_once():
    samples = samples_of([*LINES, *["Shiver me timbers, and may the devil take ye all!"] * 60], "en")
    voice = Voice(samples, [draft.reply for draft in built_in("en", "")[0]], "en")
    assert sum("timbers" in sample for sample in voice.clearest_first()) == 1
    assert {"arr", "ye"} <= set(voice.typical_words)
    assert "timbers" not in voice.typical_words


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_usual_drafts_have_every_kind_and_none_of_the_trial_messages(language):
    drafts, trial = built_in(language, "Ivo")
    kinds = Counter(draft.kind for draft in drafts[:136])
    assert min(kinds[kind] for kind in ("chat", "task", "care", "sincere", "name")) >= 2
    assert not {draft.message for draft in drafts} & {draft.message for draft in trial}
    assert "name" not in {draft.kind for draft in built_in(language, "")[0]}


@pytest.mark.parametrize(
    ("speaker", "name"), [("SIR JOHN", "Sir John"), ("McCoy", "McCoy"), ("+33 6 12 34 56 78", None)]
)
def test_a_speakers_name_is_kept_unless_it_is_a_number(speaker, name):
    assert Character.of(Speech([], speaker), None, None, None).name == name


def test_facts_are_cut_to_fit_the_window(capsys):
    character = Character.of(None, None, "[Ivo]\n" + " + ".join(f"likes(goat{n})" for n in range(900)), "Ivo")
    facts = within_window(character, ModelTraits(512, ()), "en").facts
    assert 450 < len(" ".join(facts)) <= 750
    assert "left out" in capsys.readouterr().err


def test_an_abbreviation_ends_no_sentence():
    assert sentences("Mr. Holmes saw it; so did Dr. J. Watson. Yes!\nNo") == [
        "Mr. Holmes saw it; so did Dr. J. Watson.",
        "Yes!",
        "No",
    ]
