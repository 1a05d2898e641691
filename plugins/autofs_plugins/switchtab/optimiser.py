"""Adam in the eigenbasis of each layer's gradients, for several networks at once.

This is one-sided SOAP (Vyas et al., 2024). All of a member's weights lie in one row of one tensor, so a
step is a handful of kernels however many layers and members there are, and no member affects another.
"""

from __future__ import annotations

import numpy as np
import torch

from autofs_plugins._devices import in_double
from autofs_plugins.switchtab.network import Weights

BETAS = (0.9, 0.99)
WEIGHT_DECAY = 0.2
# Adam moves every weight alike, so a layer with more inputs than this gets a smaller rate.
FULL_RATE_INPUTS = 128
MAX_ROTATED_INPUTS = 256
REFRESH_STEPS = 40
ROTATED_LAYERS = ("encode", "head", "predict")
# The running average spans about this share of the steps so far.
AVERAGED_SHARE = 0.15


class Optimiser:
    """Holds the members' weights, their running average, and Adam's state."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self._shapes = {name: value.shape[1:] for name, value in weights.items()}
        rows = [value.reshape(len(value), -1) for value in weights.values()]
        self._flat = torch.from_numpy(np.concatenate(rows, axis=1)).to(device)
        self._sizes = [row.shape[1] for row in rows]
        self.average = self._flat.clone()
        self._first, self._second = torch.zeros_like(self._flat), torch.zeros_like(self._flat)
        decays = [0.0 if name.endswith(("bias", "frequency", "phase")) else WEIGHT_DECAY for name in weights]
        self._decay = torch.tensor(np.repeat(decays, self._sizes), dtype=torch.float32, device=device)
        self._slowed = {
            name: FULL_RATE_INPUTS / shape[1]
            for name, shape in self._shapes.items()
            if name.endswith("weight") and shape[1] > FULL_RATE_INPUTS
        }
        self._covariances = {
            name: self._flat.new_zeros(len(self._flat), shape[1], shape[1])
            for name, shape in self._shapes.items()
            if name.startswith(ROTATED_LAYERS) and name.endswith("weight") and shape[1] <= MAX_ROTATED_INPUTS
        }
        self._bases: dict[str, torch.Tensor] = {}
        self._steps = 0
        self._bind()

    def _bind(self) -> None:
        self.weights = {name: view.detach().requires_grad_() for name, view in self.views(self._flat).items()}
        self._update = torch.empty_like(self._flat)
        self._updates = self.views(self._update)

    def views(self, flat: torch.Tensor) -> Weights:
        """The named weights inside a tensor laid out like ``average``."""
        parts = flat.split(self._sizes, dim=1)
        return {
            name: part.view(len(flat), *shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

    def keep(self, members: np.ndarray) -> None:
        """Go on with these members alone."""
        kept = torch.as_tensor(members, device=self._flat.device)
        self._flat, self.average = self._flat[kept], self.average[kept]
        self._first, self._second = self._first[kept], self._second[kept]
        self._covariances = {name: value[kept] for name, value in self._covariances.items()}
        self._bases = {name: value[kept] for name, value in self._bases.items()}
        self._bind()

    def step(self, loss: torch.Tensor, rates: torch.Tensor) -> None:
        """Descend on ``loss``, with a learning rate for each member, of shape (members, 1)."""
        found = torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)
        gradients = dict(zip(self.weights, found, strict=True))
        self._steps += 1
        if self._steps % 4 == 0:
            for name, covariance in self._covariances.items():
                covariance.baddbmm_(gradients[name].mT, gradients[name], beta=0.95)
        if self._steps % REFRESH_STEPS == 8:
            self._refresh()
        for name, basis in self._bases.items():
            gradients[name] = torch.bmm(gradients[name], basis)
        update = torch.cat([g.flatten(1) for g in gradients.values()], dim=1, out=self._update)
        self._first.lerp_(update, 1 - BETAS[0])
        self._second.lerp_(update.square_(), 1 - BETAS[1])
        torch.sqrt(self._second, out=update).add_(1e-9)
        torch.div(self._first, update, out=update)
        for name, basis in self._bases.items():
            self._updates[name].copy_(torch.bmm(self._updates[name], basis.mT))
        for name, factor in self._slowed.items():
            self._updates[name].mul_(factor)
        unbias = (1 - BETAS[1] ** self._steps) ** 0.5 / (1 - BETAS[0] ** self._steps)
        self._flat.addcmul_(update.addcmul_(self._flat, self._decay), rates, value=-unbias)
        self.average.lerp_(self._flat, 1 / (1 + AVERAGED_SHARE * self._steps))

    def _refresh(self) -> None:
        """Move each layer to the eigenbasis of its recent gradients, and carry the momentum along."""
        momenta = self.views(self._first)
        for name, covariance in self._covariances.items():
            size = covariance.diagonal(dim1=1, dim2=2).mean(1)[:, None, None]
            # A member that has diverged must not make the decomposition fail for the others.
            scaled = (covariance / size).nan_to_num_(0.0, 0.0, 0.0)
            scaled.diagonal(dim1=1, dim2=2).add_(1e-4)
            basis = torch.linalg.eigh(in_double(scaled)).eigenvectors.float().to(scaled.device).contiguous()
            if name in self._bases:
                momenta[name].copy_(momenta[name] @ self._bases[name].mT @ basis)
            else:
                momenta[name].copy_(momenta[name] @ basis)
                second = self.views(self._second)[name]
                second.copy_(second.mean((1, 2), keepdim=True) + 0.1 * momenta[name] ** 2)
            self._bases[name] = basis
