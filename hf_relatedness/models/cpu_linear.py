"""Linear layers for decoding on a CPU, with the same weights and the same results, for the models that we load.

MKL's usual product suits many rows. With one it may leave all cores but one idle, and with a few, or with a matrix as
tall as an output layer, it reaches a third to a half of the speed that memory allows. Up to some hundred rows, it is
quicker with the weights on the left. All of this was measured on AMD cores.
"""

import torch
from torch import Tensor, nn

_FEW_ROWS = 200
_LANES = 8  # floats in a vector register
_SMALLEST = 2**16  # weights; below that, choosing costs more than it gains
_TALL = 16  # outputs for each input


class CpuLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        outputs, size = weight.shape
        rows = input.numel() // size
        is_plain = weight.is_cpu and weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if torch.is_grad_enabled() or not is_plain or not 0 < rows <= _FEW_ROWS or not weight.is_contiguous():
            return super().forward(input)
        flat = input.reshape(rows, size)
        if outputs >= _TALL * size:
            product = nn.functional.linear(flat.to_mkldnn(), weight).to_dense()
        elif rows == 1 and outputs % (threads := torch.get_num_threads()) == 0:  # a part of the weights for each
            product = torch.bmm(weight.view(threads, -1, size), flat.T.expand(threads, -1, -1))
        else:
            if rows > _LANES and rows % _LANES:  # the rest would be worked out one by one
                flat = nn.functional.pad(flat, (0, 0, 0, -rows % _LANES))
            product = (weight @ flat.T).T[:rows].contiguous()
        product = product.view(*input.shape[:-1], outputs)
        return product if bias is None else product.add_(bias)


def use_cpu_linear(model: nn.Module) -> None:
    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        for name, layer in list(model.named_modules()):
            if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.numel() >= _SMALLEST:
                own = CpuLinear(layer.in_features, layer.out_features, device="meta").train(layer.training)
                own.weight, own.bias = layer.weight, layer.bias
                model.set_submodule(name, own)
