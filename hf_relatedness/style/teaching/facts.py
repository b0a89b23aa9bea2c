"""Drafts in which a character is asked about itself, and answers from the facts that it was given."""

from hf_relatedness.style.character import TRAINED_FACTS, Character
from hf_relatedness.style.teaching.drafts import Draft
from hf_relatedness.style.teaching.privacy import Privacy
from hf_relatedness.style.teaching.teacher import Teacher
from hf_relatedness.style.teaching.wording import WORDINGS
from hf_relatedness.text import lexicon

_LEAST_GROUNDED = 0.6  # of an answer's content words are in the facts


def named(character: Character, teacher: Teacher, language: str) -> Character:
    """With the name that its description gives it, if any."""
    text = " ".join(character.first_facts(TRAINED_FACTS[language]))
    (name,) = teacher.ask("Finding the name", WORDINGS[language].find_own_name, [text])
    return character._replace(name=name if name in text and not name.islower() else "")


def fact_drafts(character: Character, teacher: Teacher, language: str, most: int) -> list[Draft]:
    facts = character.first_facts(TRAINED_FACTS[language])
    told = " ".join([character.name or "", *facts])
    known, privacy = set(lexicon.content_words(told)), Privacy([], told, language)
    drafts = {}
    for answer in teacher.ask("Asking about the facts", WORDINGS[language].ask_about, facts[:most]):
        for row in answer.splitlines():
            question, _, reply = map(str.strip, row.partition("|"))
            said = lexicon.content_words(reply)
            if said and privacy.is_clean(reply) and len(known.intersection(said)) >= _LEAST_GROUNDED * len(said):
                drafts[question] = Draft("fact", question, reply)
    return list(drafts.values())
