"""Requests to replies: in batches of like length, each through one `generate()` call, and reranked."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from hf_relatedness.decoding.fast_generate import can_generate_fast, fast_generate
from hf_relatedness.decoding.long_prompts import unless_all_stop
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.decoding.watcher import RowWatcher, UntilAllStop
from hf_relatedness.intent.refusal import are_declining
from hf_relatedness.mmi_bidi import MMIBidi
from hf_relatedness.model_rows import PromptMemory, padded
from hf_relatedness.prompts import Prompter
from hf_relatedness.request import Reply, Request
from hf_relatedness.steering import Steering

_BATCH_TOKENS = 16_384  # long prompts go in smaller batches


@dataclass(frozen=True)
class Memory:
    """What one batch leaves for the next."""

    prompt: PromptMemory = field(default_factory=PromptMemory)
    unconditional: PromptMemory = field(default_factory=PromptMemory)


@dataclass(frozen=True)
class ReplyWriter:
    model: Any
    tokenizer: Any
    prompter: Prompter
    strategy: Strategy
    steering: Steering
    bidi: MMIBidi
    batch_size: int

    @torch.inference_mode()
    def write(self, requests: Sequence[Request], memory: Memory) -> list[list[Reply]]:
        """For each request, every distinct reply that the strategy chose among, best first."""
        prompts = [self.prompter.encode_chat(request.chat) for request in requests]
        waiting = sorted(range(len(prompts)), key=lambda row: -len(prompts[row]))  # little padding in a batch
        found: dict[int, list[Reply]] = {}
        write = self._streamed if self.strategy.rows == 1 and self.strategy.is_usual else self._chosen_at_the_end
        with _whole_rows(self.model):
            while waiting:
                size = max(1, min(self.batch_size, _BATCH_TOKENS // max(1, len(prompts[waiting[0]]))))
                rows, waiting = waiting[:size], waiting[size:]
                found |= zip(rows, write([requests[r] for r in rows], [prompts[r] for r in rows], memory), strict=True)
        return [found[row] for row in range(len(requests))]

    def processors(self, requests: Sequence[Request], memory: Memory) -> tuple[LogitsProcessorList, list[bool]]:
        """For a batch with these prompts; and which of them are steered."""
        chats, plain = [request.chat for request in requests], [request.plain for request in requests]
        processors, is_steered = self.steering.processors(chats, plain, memory.unconditional)
        return LogitsProcessorList(processors), is_steered

    def is_refusal(self, tokens: list[int]) -> bool:
        return are_declining([self.prompter.reasoning.reply_in(tokens)], self.tokenizer, self.steering.language)[0]

    def _streamed(self, requests: list[Request], prompts: list[list[int]], memory: Memory) -> list[list[Reply]]:
        replies: list[list[Reply]] = [[] for _ in requests]

        def on_end(row: int, tokens: list[int]) -> None:
            replies[row].append(reply := self._reply(prompts[row], tokens))
            if on_reply := requests[row].on_reply:
                on_reply(reply)

        longest = self.strategy.generation.get("max_new_tokens", self.prompter.longest_reply)
        watcher = RowWatcher(
            requests, self.tokenizer, self.prompter.reasoning, set(self.prompter.stops), longest, on_end
        )
        self._generate(requests, prompts, self.processors(requests, memory)[0], watcher, memory)
        watcher.end_all()
        return replies

    def _chosen_at_the_end(
        self, requests: list[Request], prompts: list[list[int]], memory: Memory
    ) -> list[list[Reply]]:
        groups, each, stops = self.strategy.groups, self.strategy.rows, set(self.prompter.stops)
        processors, is_steered = self.processors([request for request in requests for _ in range(groups)], memory)
        copies = [prompt for prompt in prompts for _ in range(groups)]
        found: dict[tuple[int, str], tuple[Reply, list[int]]] = {}  # by request and text
        for row, ids in enumerate(self._generate(requests, copies, processors, UntilAllStop(requests), memory)):
            ids = ids[: next((place + 1 for place, token in enumerate(ids) if token in stops), None)]
            reply = self._reply(prompts[row // each], ids := ids[: requests[row // each].max_new_tokens])
            found.setdefault((row // each, reply.text), (reply, ids))

        may_rerank: dict[int, bool] = {}
        for (owner, _), (_, ids) in found.items():  # a refusal that the search put first stays there
            if self.strategy.rerank and is_steered[owner * groups] and owner not in may_rerank:
                may_rerank[owner] = self.steering.form == "paper" or not self.is_refusal(ids)
        ranked = [key for key, (_, ids) in found.items() if ids and may_rerank.get(key[0])]
        merits: dict[tuple[int, str], float] = {}
        if ranked and self.steering.index:
            asked, texts = [requests[owner].chat.turns[-1] for owner, _ in ranked], [text for _, text in ranked]
            if self.strategy.rerank == "pmi":
                scores = self.steering.index.score_replies(asked, texts)
            else:
                scores = self.bidi.scores(asked, [prompts[o] for o, _ in ranked], texts, [found[k][1] for k in ranked])
            merits = dict(zip(ranked, scores.tolist(), strict=True))
        candidates: list[list[Reply]] = [[] for _ in prompts]
        for key in sorted(found, key=lambda key: -merits.get(key, 0)):  # ties keep the search's order
            candidates[key[0]].append(found[key][0])
        for request, (best, *_) in zip(requests, candidates, strict=True):
            if request.on_text:
                request.on_text(best.text)
            if request.on_reply:
                request.on_reply(best)
        return candidates

    def _generate(
        self, requests: list[Request], prompts: list[list[int]], processors: Any, watcher: Any, memory: Memory
    ) -> list[list[int]]:
        """The new tokens of each sequence."""
        stops, is_seq2seq = self.prompter.stops, self.model.config.is_encoder_decoder
        pad = next((token for token in (self.tokenizer.pad_token_id, *stops) if token is not None), 0)
        ids, mask = padded([own or [pad] for own in prompts], self.model.device, "right" if is_seq2seq else "left", pad)
        limits = {"min_new_tokens": 1, "max_new_tokens": self.prompter.longest_reply}
        arguments = {"eos_token_id": stops or None, "pad_token_id": pad, **limits, **self.strategy.arguments()}
        if can_generate_fast(self.model) and self.strategy.is_usual:
            arguments |= {"custom_generate": fast_generate, "prompt_memory": memory.prompt}
        arguments |= {"logits_processor": processors, "stopping_criteria": StoppingCriteriaList([watcher])}
        with unless_all_stop(self.model, ids, requests):
            output: torch.Tensor = self.model.generate(input_ids=ids, attention_mask=mask, **arguments)
            return output[:, 1 if is_seq2seq else ids.shape[1] :].tolist()
        return [[]] * (len(requests) * self.strategy.rows)

    def _reply(self, prompt: list[int], tokens: list[int]) -> Reply:
        text: str = self.tokenizer.decode(self.prompter.reasoning.reply_in(tokens), skip_special_tokens=True)
        is_whole = bool(tokens) and tokens[-1] in self.prompter.stops
        return Reply(text.strip(), len(prompt), len(tokens), is_whole)


def _whole_rows(model: Any) -> AbstractContextManager[object]:
    """Given a slice of the states, torch copies a frozen output layer for each row: gigabytes, under peft."""
    head = model.get_output_embeddings()
    return head.register_forward_pre_hook(lambda _, given: given[0].contiguous()) if head else nullcontext()
