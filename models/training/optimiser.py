"""Muon for the weight matrices and AdamW for the rest, without ever waiting for the device."""

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.92, 0.03
LEAST_SIDE = 16
"""Narrower matrices have too few directions to even out."""


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with every singular value brought near 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Optimiser:
    """PyTorch's own Muon takes no convolutions, and cannot be recorded in a CUDA graph with a changing rate."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self.parameters = list(model.parameters())
        self.rate = torch.zeros((), device=device)
        matrices = [p for p in self.parameters if p.dim() > 1 and min(p.flatten(1).shape) >= LEAST_SIDE]
        self.momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        others = [p for p in self.parameters if p not in self.momenta]
        self.adam = torch.optim.AdamW(
            others, self.rate, (0.9, 0.98), weight_decay=DECAY, fused=True, capturable=device.type == "cuda"
        )

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            # A gradient that is not finite counts as none.
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            flat = (flat / flat.norm().clamp(min=1e-12)).nan_to_num(0, 0, 0)
            for parameter, part in zip(self.parameters, flat.split([p.numel() for p in self.parameters]), strict=True):
                parameter.grad = part.view_as(parameter)
                if (momentum := self.momenta.get(parameter)) is not None:
                    momentum.lerp_(parameter.grad, 1 - MOMENTUM)
                    step = orthogonalised(parameter.grad.lerp(momentum, MOMENTUM).flatten(1))
                    # Of the size of AdamW's steps, so that one rate serves both.
                    step = (0.2 * max(step.shape) ** 0.5 * step).reshape_as(parameter)
                    parameter.addcmul_(step.add(parameter, alpha=DECAY), self.rate, value=-1)
            self.adam.step()
