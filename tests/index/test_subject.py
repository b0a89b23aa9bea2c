"""Conversations, a user's own topics, and words that are never boosted."""

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import index_of

from hf_relatedness import Conversation, EntityEnhancer, InputError, Responder
from hf_relatedness.index.subjects import Preferences, Subjects
from hf_relatedness.text.chats import from_messages
from hf_relatedness.text.offensive import is_offensive

INDEX = index_of(
    dog=["bone"], guitar=["song"], laptop=["battery"], tell=["story"], party=["cake", "bitches", "ice cream"]
)


def boosted(messages, form="default", **preferences):
    subjects = Subjects(INDEX, form, Preferences(**preferences))
    related = subjects.related([["guitar"], from_messages(messages).messages])[1]
    return {word: pytest.approx(score) for word, score in related.items()}


def test_a_follow_up_stays_on_the_subject_and_a_new_one_leads():
    assert boosted(["my dog", "Tell me more.", "Really? Why?"]) == {"bone": 1}
    assert boosted(["my dog", "I have a guitar"]) == {"song": 1, "bone": 0.2}
    assert boosted(["my dog", "He ate a guitar"]) == {"song": 1, "bone": 0.6}
    assert boosted(["my dog", "a guitar", "a laptop", "go on"]) == {"battery": 1, "song": 0.2}
    assert boosted(["my dog", "a guitar"], "paper") == {"song": 1}
    assert boosted("Tell me more.") == {"story": 1}


def test_topics_lean_every_reply_even_if_the_index_lacks_them():
    assert boosted("my dog", topics=["Guitar", "Zorblax Pro"]) == {
        "bone": 1,
        "guitar": 1,
        "song": 0.7,
        "zorblax pro": 1,
    }
    assert boosted("😀", topics=["guitar"]) == {"guitar": 1, "song": 0.7}


def test_barred_words_are_not_boosted_in_any_case_inflection_or_phrase():
    assert set(boosted("party")) == {"cake", "ice cream"}
    assert (
        set(boosted("party", allow_offensive=True))
        == set(boosted("party", "paper"))
        == {"cake", "bitches", "ice cream"}
    )
    assert boosted("party laptop", never=["Cakes", "CREAM", "batteries"]) == {}


@pytest.mark.parametrize(
    "forms", ["swim swims swimming", "bake baked baking bakes", "try tries tried trying", "box boxes"]
)
def test_any_regular_form_bars_the_others(forms):
    for barred in forms.split():
        subjects = Subjects(index_of(hub=[*forms.split(), "stone"]), "default", Preferences(never=[barred]))
        assert [list(own) for own in subjects.related([["hub"]])] == [["stone"]]


def test_the_offensive_are_told_from_their_lookalikes():
    assert all(map(is_offensive, ["fucking", "bullshit", "asses", "pussies", "raped", "dumb ass", "クソ", "まんこ"]))
    assert not any(
        map(is_offensive, ["class", "assess", "title", "cocktail", "grape", "spice", "japan", "バカンス", "-"])
    )


def test_the_default_index_boosts_no_obscenity(default_index):
    utterance = "This damn printer is a piece of crap, what a stupid idiot machine."
    assert any(is_offensive(word) for word, _ in default_index.related(utterance, None))
    (related,) = Subjects(default_index, "default", Preferences()).related([[utterance]])
    assert related
    assert not {"shit", "fuck", "fucking", "asshole", "retard"} & related.keys()


def test_a_chat_is_steered_and_explained_by_its_history(words, index):
    chat = Conversation(Responder(tiny.model_for(words), words, index, alpha=9, max_new_tokens=8, never=["puppy"]))
    chat.turns = ["my dog", "a cat"]
    reply = chat.say("tell me more")
    assert [(why.word, why.source) for why in chat.responder.explain(chat.turns[::2], f"{reply} puppy")] == [
        ("bone", "dog")
    ]


def test_the_dial_runs_from_plain_to_strong(model, words, index):
    normal, asked = Responder(model, words, index, max_new_tokens=12), ["my dog", "a guitar", "the laptop"]
    assert normal.changed(strength="off").reply(asked) == normal.changed(index=None).reply(asked) != normal.reply(asked)
    assert [normal.changed(strength=name).alpha for name in ("light", "normal", "strong")] == [3, 4.5, 6]
    with pytest.raises(InputError, match="one dial"):
        normal.changed(strength="light", alpha=1)


@pytest.mark.parametrize("marker", ["`", "{"])
def test_steering_stops_where_code_begins(index, marker):
    tokenizer = tiny.word_tokenizer([*tiny.WORDS, marker])
    responder = Responder(tiny.model_for(tokenizer), tokenizer, index)
    scores = torch.linspace(0, 1, len(tokenizer))[None].flip(1).roll(5)

    def is_steered(reply):
        processors = responder.processors(["my dog"])
        for processor in processors:
            processor.prompt_length = 1
        return not torch.equal(processors(torch.tensor([tokenizer.encode(f"a {reply}")]), scores), scores)

    assert is_steered("cat cat dog")
    assert not is_steered(f"cat {marker} cat dog")


@pytest.mark.filterwarnings("ignore::hf_relatedness.LanguageWarning")
@given(message=st.text(), word=st.text())
def test_any_text_can_steer(words, index, message, word):
    processor = EntityEnhancer(index, words, [["my dog", message]], topics=[word], never=[word])
    assert processor(torch.tensor([[3]]), torch.zeros(1, len(words))).isfinite().all()
