"""Requests to jobs for a runtime, and a job's candidates to replies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.planner import Planner
from hf_relatedness.intent.refusal import are_declining
from hf_relatedness.replying.fact_prompt import with_facts
from hf_relatedness.replying.mmi_bidi import MMIBidi
from hf_relatedness.replying.request import Reply, Request
from hf_relatedness.replying.sentence_choice import SentenceChoice
from hf_relatedness.runtimes.base import Job
from hf_relatedness.tokens.prompts import DEFAULT_SYSTEM
from hf_relatedness.tokens.streaming import ReplyStreamer
from hf_relatedness.tokens.vocabulary import Vocabulary


@dataclass(frozen=True)
class ReplyWriter:
    planner: Planner
    bidi: MMIBidi

    def jobs(self, requests: Sequence[Request]) -> list[Job]:
        """Each one's result is every distinct reply that the strategy chose among, best first."""
        prompter, strategy = self.planner.prompter, self.planner.strategy
        chats = [request.chat for request in requests]
        plans = self.planner.plans(chats, [request.plain for request in requests], with_facts=True)
        told = (with_facts(chat, plan.facts, plan.language) for chat, plan in zip(chats, plans, strict=True))
        prompts = list(map(prompter.encode_chat, told))
        longest, stops = strategy.generation.get("max_new_tokens", prompter.longest_reply), frozenset(prompter.stops)
        jobs = []
        for request, prompt, plan in zip(requests, prompts, plans, strict=True):
            follow = None
            if request.on_text and strategy.is_streamed:
                follow = ReplyStreamer(prompter.tokenizer, prompter.reasoning, request.on_text).follow
            limit, ranked = (
                min(longest, request.max_new_tokens or longest),
                partial(self._ranked, request, prompt, plan),
            )
            jobs.append(Job(prompt, plan, strategy, stops, limit, request.stopped, follow, ranked))
        return jobs

    def first_parts(self, job: Job, request: Request, submit: Callable[[list[Job]], object]) -> list[Job]:
        """What an engine is to start on: the job itself, unless its sentences are chosen."""
        prompter, plan = self.planner.prompter, job.plan
        if not (job.strategy.chooses_sentences and plan.may_rerank and plan.form == "default"):
            return [job]
        is_brief = request.chat.under(prompter.system).system in (None, DEFAULT_SYSTEM)
        vocabulary, has_topics = Vocabulary.of(prompter.tokenizer), bool(self.planner.preferences.topics)
        return SentenceChoice(job, request.chat.turns, vocabulary, is_brief, has_topics, submit).openings()

    def is_refusal(self, plan: Plan, tokens: list[int]) -> bool:
        prompter = self.planner.prompter
        if plan.form == "paper" or not prompter.tokenizer.chat_template:
            return False
        return are_declining([prompter.reasoning.reply_in(tokens)], Vocabulary.of(prompter.tokenizer), plan.language)[0]

    def _ranked(self, request: Request, prompt: list[int], plan: Plan, candidates: list[list[int]]) -> list[Reply]:
        index, strategy = self.planner.index, self.planner.strategy
        found: dict[str, tuple[Reply, list[int]]] = {}
        for tokens in candidates:
            reply = self._reply(prompt, tokens)
            found.setdefault(reply.text, (reply, tokens))
        merits: dict[str, float] = {}
        texts = [text for text, (_, tokens) in found.items() if tokens]
        # A refusal that the search put first stays there.
        if index and strategy.rerank and plan.may_rerank and texts and not self.is_refusal(plan, candidates[0]):
            asked = [plan.message] * len(texts)
            if strategy.rerank == "pmi":
                scores = index.score_replies(asked, texts)
            else:
                scores = self.bidi.scores(asked, [prompt] * len(texts), texts, [found[text][1] for text in texts])
            merits = dict(zip(texts, scores.tolist(), strict=True))
        replies = [found[text][0] for text in sorted(found, key=lambda text: -merits.get(text, 0))]  # ties keep order
        if request.on_text and not strategy.is_streamed:
            request.on_text(replies[0].text)
        if request.on_reply:
            request.on_reply(replies[0])
        return replies

    def _reply(self, prompt: list[int], tokens: list[int]) -> Reply:
        prompter = self.planner.prompter
        text: str = prompter.tokenizer.decode(prompter.reasoning.reply_in(tokens), skip_special_tokens=True)
        return Reply(text.strip(), len(prompt), len(tokens), bool(tokens) and tokens[-1] in prompter.stops)
