"""A GRU or LSTM encoder-decoder, with or without attention, as a transformers model."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedModel, initialization
from transformers.utils.generic import ModelOutput

from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.layers import Dropout, RecurrentLayers
from hf_relatedness.seq2seq.output_loss import summed_cross_entropy

IGNORED = -100  # the label of padding
EMBEDDING_STD = 0.3


@dataclass
class RecurrentState:
    """The cache of `generate()`: all that the decoder keeps of the reply so far."""

    layers: Tensor  # [batch, layers, hidden], and twice as wide with an LSTM's cells
    length: int

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.layers = self.layers.index_select(0, beam_idx.to(self.layers.device))

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length


@dataclass
class RecurrentEncoderOutput(ModelOutput):
    last_hidden_state: Tensor | None = None  # [batch, utterance, hidden]: what attention reads
    final_state: Tensor | None = None  # the decoder's initial `RecurrentState.layers`


@dataclass
class RecurrentSeq2SeqOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, reply, vocabulary]
    cache: RecurrentState | None = None
    cross_attentions: tuple[Tensor] | None = None  # one of [batch, 1, reply, utterance]
    decoder_attentions: None = None  # generate() asks every model for these two
    decoder_hidden_states: tuple[Tensor] | None = None
    past_key_values: RecurrentState | None = None  # the cache again


class RecurrentEncoder(nn.Module):
    main_input_name = "input_ids"

    def __init__(self, config: RecurrentSeq2SeqConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.layers = RecurrentLayers(config, config.bidirectional)
        width = config.hidden_size * (1 + config.bidirectional)
        self.memory = nn.Linear(width, config.hidden_size, bias=False) if config.attention else None

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> RecurrentEncoderOutput:
        present = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        if self.training and self.config.word_noise:
            input_ids = self._with_noise(input_ids)
        # Padding may be on either side: the layers read the words moved to the left, and their outputs move back.
        order = (~present).byte().argsort(dim=1, stable=True)
        outputs, final = self.layers(input_ids.gather(1, order), self.embeddings, lengths=present.sum(1))
        if self.memory is None:
            return RecurrentEncoderOutput(outputs[:, :0], final)
        memory = self.memory(outputs)
        return RecurrentEncoderOutput(memory.gather(1, order.argsort(1)[..., None].expand_as(memory)), final)

    def _with_noise(self, ids: Tensor) -> Tensor:
        first_word = self.config.eos_token_id + 1
        replaced = torch.rand(ids.shape, device=ids.device) < self.config.word_noise
        is_word = (ids >= first_word) | (ids == self.config.unk_token_id)
        return torch.where(replaced & is_word, torch.randint_like(ids, first_word, self.config.vocab_size), ids)


class RecurrentDecoder(nn.Module):
    """Attention reads the top layer's outputs and feeds nothing back, so a whole reply runs in one call."""

    def __init__(self, config: RecurrentSeq2SeqConfig) -> None:
        super().__init__()
        self.layers = RecurrentLayers(config, bidirectional=False)
        self.combine = nn.Linear(2 * config.hidden_size, config.hidden_size) if config.attention else None
        self.dropout = Dropout(config.dropout)

    def attend(self, outputs: Tensor, memory: Tensor, present: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The output layer's inputs [batch, reply, hidden], and the attention weights [batch, reply, utterance]."""
        if self.combine is None:
            return self.dropout(outputs), None
        with torch.autocast(outputs.device.type, enabled=False):  # small, and of a new shape in every batch
            outputs, memory = outputs.to(self.combine.weight.dtype), memory.to(self.combine.weight.dtype)
            scores = outputs @ memory.transpose(1, 2)
            if present is not None:
                scores = scores.masked_fill(~present[:, None], torch.finfo(scores.dtype).min)
            weights = scores.softmax(-1)
            return self.dropout(self.combine(torch.cat([outputs, weights @ memory], -1)).tanh()), weights


class RecurrentSeq2SeqForConditionalGeneration(PreTrainedModel, GenerationMixin):
    """The models of Aso et al. and Akama et al.

    Given `encoder_outputs` of zeros, with no `final_state` or one of zeros, it is the U of MMI-antiLM.
    """

    config: RecurrentSeq2SeqConfig
    _is_stateful = True  # it cannot go back, as assisted decoding needs

    def __init__(self, config: RecurrentSeq2SeqConfig) -> None:
        super().__init__(config)
        self.encoder = RecurrentEncoder(config)
        self.decoder = RecurrentDecoder(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.generation_config.suppress_tokens = [
            config.pad_token_id,
            config.unk_token_id,
            config.decoder_start_token_id,
        ]
        self.generation_config._from_model_config = False
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: Any = None,
        cache: RecurrentState | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_logits: bool = True,
        num_items_in_batch: Tensor | int | None = None,
        past_key_values: RecurrentState | None = None,
        **kwargs: Any,
    ) -> RecurrentSeq2SeqOutput:
        """With `labels`, `loss` is the mean over tokens, or their sum over `num_items_in_batch`.

        `output_logits=False` leaves out the logits, without which the loss takes a fraction of the time and memory.
        `past_key_values` is `cache`, as earlier versions of transformers name it.
        """
        cache = cache or past_key_values
        if attention_mask is None and input_ids is not None:
            attention_mask = input_ids != self.config.pad_token_id
        if encoder_outputs is None:
            encoder_outputs = self.encoder(input_ids, attention_mask)
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("give decoder_input_ids or labels")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)

        memory, *initial = encoder_outputs[:2]
        state = cache.layers if cache is not None else next(iter(initial), None)
        present = None if attention_mask is None else attention_mask.bool()
        lengths = None
        if labels is not None and not (output_logits or use_cache):  # then nothing after the last label is needed
            lengths = ((labels != IGNORED) * torch.arange(1, labels.shape[1] + 1, device=labels.device)).amax(1)
        outputs, state = self.decoder.layers(decoder_input_ids, self.encoder.embeddings, state, lengths)
        states, weights = self.decoder.attend(outputs, memory, present)

        loss = None
        if labels is not None:
            counted = labels != IGNORED
            loss = summed_cross_entropy(states[counted], self.lm_head.weight, self.lm_head.bias, labels[counted])
            loss = loss / (counted.sum() if num_items_in_batch is None else num_items_in_batch)
        length = decoder_input_ids.shape[1] + (cache.length if cache is not None else 0)
        cache = RecurrentState(state, length) if use_cache else None
        return RecurrentSeq2SeqOutput(
            loss=loss,
            logits=self.lm_head(states) if output_logits else None,
            cache=cache,
            past_key_values=cache,
            cross_attentions=(weights[:, None],) if kwargs.get("output_attentions") and weights is not None else None,
            decoder_hidden_states=(states,) if kwargs.get("output_hidden_states") else None,
        )

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = nn.functional.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORED, self.config.pad_token_id)

    def push_to_hub(self, repo_id: str, *, tokenizer: Any = None, **options: Any) -> str:
        """With a card, and with `tokenizer` if it is given. `options` are those of `hf_relatedness.push_to_hub`."""
        try:
            from hf_relatedness.seq2seq.sharing import push_model
        except ImportError:  # this file was loaded from a model's folder
            return str(super().push_to_hub(repo_id, **options))
        return push_model(self, tokenizer, repo_id, **options)

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.embeddings

    def set_input_embeddings(self, value: Any) -> None:
        self.encoder.embeddings = value

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=EMBEDDING_STD)
        elif isinstance(module, nn.Linear | nn.RNNBase):
            for weight in module.parameters():
                if weight.dim() == 1:
                    initialization.zeros_(weight)
                else:
                    initialization.normal_(weight, std=weight.shape[1] ** -0.5)
