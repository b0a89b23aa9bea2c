import copy

import tiny
import torch

from hf_relatedness.models.upcast_linear import compute_in_float32


def test_logits_and_gradients_are_those_of_a_float32_copy(words, monkeypatch):
    monkeypatch.setattr("hf_relatedness.models.upcast_linear._PART", 100)
    model = tiny.model_for(words).bfloat16()
    reference, found = copy.deepcopy(model).float(), []
    compute_in_float32(model)
    for own in (model, reference):
        logits = own(torch.tensor([[4, 5, 6], [7, 8, 9]])).logits
        logits.square().sum().backward()
        found.append((logits, own.get_input_embeddings().weight.grad))
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-4)
    assert model.model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
