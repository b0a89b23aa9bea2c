"""What users would try in place of this package, each with the settings to choose among on validation data."""

from collections.abc import Callable
from functools import partial

import torch
from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor

from hf_relatedness import Responder, Strategy
from hf_relatedness.runtimes.transformers.runtime import TransformersRuntime

SETTINGS = {
    "better prompt": [
        "Stay on the topic of the user's message, and add one specific, related detail.",
        "You are a knowledgeable friend. Reply with a concrete fact or opinion about the subject that was mentioned.",
        "Continue the conversation. Do not apologise. Talk about the same subject in your own words.",
    ],
    "sampling": [0.6, 0.8, 1.0],  # the temperature, with top-p 0.9
    "repetition_penalty": [1.1, 1.2, 1.4],
    "guidance": [1.5, 2.0, 3.0],
    "CiteFromPrompt": [0.5, 1.0, 2.0],
}


def applies(peer, model):
    """The built-in guidance crashes on an encoder-decoder, and CiteFromPrompt sees no prompt in its decoder's ids."""
    if peer == "better prompt":
        return model.config.model_type != "recurrent_seq2seq"  # which takes none
    return peer not in ("guidance", "CiteFromPrompt") or not model.config.is_encoder_decoder


class WithProcessor(TransformersRuntime):
    """Our prompts and batches, and a peer's processor: `make` takes the rows of a batch."""

    make: Callable

    def processors(self, jobs, cache):
        return [self.make(len(jobs))]


def responder_for(peer, setting, model, tokenizer, **shared):
    if peer == "better prompt":
        return Responder(model, tokenizer, None, **shared | {"system": setting})
    if peer == "sampling":
        strategy = Strategy({"do_sample": True, "temperature": setting, "top_p": 0.9, "top_k": 50})
        return Responder(model, tokenizer, None, strategy=strategy, **shared)
    if peer == "repetition_penalty":
        return Responder(model, tokenizer, None, strategy=Strategy({"repetition_penalty": setting}), **shared)
    responder = Responder(WithProcessor(model, tokenizer), tokenizer, None, **shared)
    responder.runtime.make = partial({"guidance": _guidance, "CiteFromPrompt": _cite}[peer](setting), responder)
    return responder


def _guidance(scale):
    """Against the same prompt with an empty message. Its cache is filled once, which only saves it time."""

    def make(responder, rows):
        model = responder.model
        ids = torch.tensor([responder._prompter.encode([""])], device=model.device)
        cache = model(ids[:, :-1], use_cache=True).cache
        cache.batch_repeat_interleave(rows)
        last, mask = ids[:, -1:].expand(rows, -1), torch.ones_like(ids).expand(rows, -1)
        processor = UnbatchedClassifierFreeGuidanceLogitsProcessor(scale, model, last, mask)
        processor.unconditional_context["cache"] = cache
        return processor

    return make


def _cite(boost):
    from logits_processor_zoo.transformers import CiteFromPromptLogitsProcessor

    return lambda responder, _: CiteFromPromptLogitsProcessor(responder.tokenizer, boost)
