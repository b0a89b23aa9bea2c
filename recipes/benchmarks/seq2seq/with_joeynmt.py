"""The benchmark's task in JoeyNMT. It has no length bucketing, so its file comes in buckets, and it refuses half
precision on a CPU, so bfloat16 is switched on behind its configuration.
"""

import math

import torch
import worker
from joeynmt.config import parse_global_args
from joeynmt.prediction import predict, prepare
from joeynmt.training import TrainManager


def arguments(task, mode):
    side = {"level": "word", "voc_file": str(task.folder / "vocabulary.txt"), "voc_limit": 30_000}
    layers = {"type": "recurrent", "rnn_type": "gru", "hidden_size": worker.HIDDEN, "num_layers": worker.LAYERS}
    layers |= {"dropout": worker.DROPOUT, "embeddings": {"embedding_dim": worker.EMBEDDING}}
    names = {"train": task.pairs, "dev": task.valid} if mode == "train" else {"test": "test"}
    task.model.mkdir(exist_ok=True)
    config = {
        "name": "benchmark",
        "model_dir": str(task.model),
        "use_cuda": False,
        "data": {name: str(task.folder / file) for name, file in names.items()}
        | {"dataset_type": "plain", "src": {"lang": "src", **side}, "trg": {"lang": "trg", **side}},
        "model": {
            "tied_embeddings": True,
            "encoder": {**layers, "bidirectional": True},
            "decoder": {**layers, "attention": "luong", "input_feeding": False, "init_hidden": "last"},
        },
        "training": {
            "batch_size": worker.BATCH,
            "shuffle": False,
            "epochs": 1,
            "learning_rate": worker.LEARNING_RATE,
            "normalization": "tokens",
            "clip_grad_norm": 1.0,
            "scheduling": "exponential",  # one is required; this one acts only between epochs
            "decrease_factor": 1.0,
            "validation_freq": 10**6,
        },
        "testing": {
            "batch_size": task.settings.get("batch_size", 64),
            "beam_size": getattr(task, "beams", 1),
            "beam_alpha": 1.0,
            "min_output_length": worker.REPLY_TOKENS,
            "max_output_length": worker.REPLY_TOKENS,
        },
    }
    autocast = {"device_type": "cpu", "dtype": torch.bfloat16, "enabled": task.settings["bfloat16"]}
    return parse_global_args(config, mode=mode)._replace(autocast=autocast)


def train(task, clock):
    args = arguments(task, "train")
    model, pairs, valid, _ = prepare(args, rank=0, mode="train")
    clock.watch(TrainManager, "_train_step", lambda trainer, batch: batch.ntokens)
    shared = {"model_dir": args.model_dir, "device": args.device, "n_gpu": 0, "rank": 0, "autocast": args.autocast}
    TrainManager(model=model, train_args=args.train, dev_args=args.test, **shared).train_and_validate(pairs, valid)
    nats = tokens = 0
    with torch.no_grad():
        for batch in valid.make_iter(batch_size=32, pad_index=model.pad_index, eos_index=model.eos_index):
            batch.sort_by_src_length()
            nats += model.eval()(return_type="loss", **vars(batch))[0].item()
            tokens += batch.ntokens
    return math.exp(nats / tokens)


def load_decoder(task):
    args = arguments(task, "translate")
    model, _, _, stream = prepare(args, rank=0, mode="translate")

    def ban_the_end(layer, inputs, logits):  # `min_output_length` has no effect on a recurrent decoder's greedy search
        logits[..., model.eos_index] = -math.inf

    model.decoder.output_layer.register_forward_hook(ban_the_end)

    def decode(utterances):
        stream.reset_cache()
        for utterance in sorted(utterances, key=lambda text: text.count(" ")):
            stream.set_item(utterance)
        replies = predict(model, stream, args.device, n_gpu=0, args=args.test, autocast=args.autocast)[3]
        assert min(map(len, replies)) >= worker.REPLY_TOKENS
        return replies

    return decode, (task.folder / "test.src").read_text().splitlines()


worker.serve(train, load_decoder)
