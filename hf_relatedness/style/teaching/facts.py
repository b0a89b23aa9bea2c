"""Drafts in which a character is asked about itself, and answers from the facts that it was given."""

from hf_relatedness.data.character_card import USER
from hf_relatedness.style.character import TRAINED_FACTS, Character
from hf_relatedness.style.teaching.drafts import Draft
from hf_relatedness.style.teaching.privacy import Privacy
from hf_relatedness.style.teaching.teacher import Teacher
from hf_relatedness.style.teaching.wording import WORDINGS
from hf_relatedness.text import lexicon
from hf_relatedness.text.words import fold, split

_LEAST_GROUNDED = 0.6  # of an answer's content words are in the facts


def named(character: Character, teacher: Teacher, language: str) -> Character:
    """With the name that its description gives it, if any."""
    text = " ".join(character.first_facts(TRAINED_FACTS[language]))
    (name,) = teacher.ask("Finding the name", WORDINGS[language].find_own_name, [text])
    return character._replace(name=name if name != "none" and fold(name) in fold(text) else "")


def fact_drafts(character: Character, teacher: Teacher, language: str, most: int) -> list[Draft]:
    task, facts = WORDINGS[language].ask_about, character.first_facts(TRAINED_FACTS[language])
    told = " ".join([character.name or "", *facts])
    known, privacy = set(lexicon.content_words(told)), Privacy([], told, language)
    numbers = set(filter(lexicon.is_number, split(told, language)))
    borrowed = {word for example, _ in task.examples for word in lexicon.content_words(example)} - known
    own = [fact for fact in facts if USER not in fact.lower()]  # a teacher would answer as the user
    drafts = {}
    for answer in teacher.ask("Asking about the facts", task, own[:most]):
        for row in answer.splitlines():
            question, _, reply = map(str.strip, row.partition("|"))
            said, has_number = lexicon.content_words(reply), numbers.intersection(split(reply, language))
            is_grounded = has_number or (said and len(known.intersection(said)) >= _LEAST_GROUNDED * len(said))
            if is_grounded and privacy.may_be_said(reply) and borrowed.isdisjoint(lexicon.content_words(row)):
                drafts[question] = Draft("fact", question, reply)
    return list(drafts.values())
