"""The benchmark's task in eole."""

import worker
from eole.config.run import PredictConfig, TrainConfig
from eole.inference_engine import InferenceEnginePY
from eole.train_single import main as train_single
from eole.trainer import Trainer


def train(task, clock):
    def files(name):
        return {"path_src": str(task.folder / f"{name}.src"), "path_tgt": str(task.folder / f"{name}.trg")}

    recurrent = {"rnn_type": "GRU", "layers": worker.LAYERS, "hidden_size": worker.HIDDEN}
    config = TrainConfig(
        data={"corpus": files(task.pairs), "valid": files(task.valid)},
        src_vocab=str(task.folder / "vocabulary.txt"),
        share_vocab=True,
        seed=1,
        model={
            "architecture": "custom",  # "rnn" would make the encoder one-directional
            "share_embeddings": True,
            "embeddings": {"word_vec_size": worker.EMBEDDING, "position_encoding_type": None},
            "encoder": {"encoder_type": "brnn", **recurrent},
            "decoder": {"decoder_type": "rnn", **recurrent},
            "input_feed": 0,
        },
        training={
            "model_path": str(task.model),
            "batch_size": worker.BATCH,
            "valid_batch_size": worker.BATCH,
            "bucket_size": worker.BATCH * min(100, task.steps),
            "train_steps": task.steps,
            "valid_steps": task.steps,
            "optim": "adam",
            "param_init_method": "xavier_uniform",
            "learning_rate": worker.LEARNING_RATE,
            "normalization": "tokens",
            "dropout": [worker.DROPOUT],
            "attention_dropout": [0.0],
            "self_attn_backend": "pytorch",
            "num_workers": 0,
            **task.settings,
        },
    )
    clock.watch(Trainer, "_train_step", lambda trainer, batches, *_: (batches[0]["tgtlen"] - 1).sum())
    validate, perplexities = Trainer.validate, []

    def recorded(trainer, *arguments, **options):
        statistics = validate(trainer, *arguments, **options)
        # eole cannot save a compiled model with shared embeddings
        trainer.model_saver.model = getattr(trainer.model, "_orig_mod", trainer.model)
        perplexities.append(statistics.ppl())
        return statistics

    Trainer.validate = recorded
    train_single(config, device_id=-1)
    return perplexities[-1]


def load_decoder(task):
    config = PredictConfig(
        model_path=str(task.model),
        src="unused",
        beam_size=task.beams,
        top_k=1 if task.beams == 1 else 0,
        min_length=worker.REPLY_TOKENS,
        max_length=worker.REPLY_TOKENS,
        max_length_ratio=0,
        self_attn_backend="pytorch",
        **task.settings,
    )
    engine = InferenceEnginePY(config)
    return lambda utterances: engine.infer_list(utterances)[2], (task.folder / "test.src").read_text().splitlines()


worker.serve(train, load_decoder)
