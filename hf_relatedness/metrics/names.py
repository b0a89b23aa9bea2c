"""The metrics by name, in the order of the paper's table and then ours, and what is to be known of each."""

METRICS = {
    "length": "Length",
    "dist-1": "DIST-1",
    "dist-2": "DIST-2",
    "bleu-1": "BLEU-1",
    "bleu-2": "BLEU-2",
    "rouge-l": "ROUGE-L",
    "nist": "NIST",
    "meteor": "METEOR",
    "pmi": "PMI",
    "ent": "ENT",
    "quality": "Quality",
    "on-topic": "On topic",
    "echo": "Echo",
    "repeats": "Repeats",
    "surprisal": "Surprisal",
    "in-style": "In style",
    "relevant": "Relevant",
    "distinct-replies": "Distinct replies",
    "opening": "Commonest opening",
    "copied": "Copied",
}
NEED_REFERENCES = {"bleu-1", "bleu-2", "rouge-l", "nist", "meteor"}
NEED_MODELS = {"quality", "on-topic", "relevant", "surprisal"}
STYLE = {"in-style", "relevant", "distinct-replies", "opening", "copied"}
RELEVANCE = {"pmi", "ent", "quality", "on-topic", "relevant"}
GUARDS = ("echo", "repeats", "surprisal", "length")  # parroting, loops, damage and padding can each buy relevance
