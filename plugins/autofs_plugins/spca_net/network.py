"""ADMM for ½‖X − XWWᵀ‖² + λ‖W‖₂,₁ + μ‖W‖₁ over orthonormal W, as a network with one stage for each round."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from autofs_plugins._adam import Adam
from autofs_plugins._devices import in_double
from autofs_plugins._sparse.linalg import Scatter

_RATE = 0.05
_MOST_POLAR_STEPS = 40


@dataclass(frozen=True)
class Trained:
    """The best W, the values of η, α, β, λ and μ that gave it, and the loss at each step."""

    w: np.ndarray
    parameters: np.ndarray
    history: list[float]


class Covariance:
    """``Scatter`` on tensors, so that gradients pass through it."""

    def __init__(self, scatter: Scatter, device: torch.device | None = None) -> None:
        self.formed = scatter.matrix is not None
        held = (
            scatter.x / math.sqrt(scatter.unit) if scatter.matrix is None else scatter.matrix / scatter.unit
        )
        self.held = torch.as_tensor(held, dtype=torch.float32, device=device)
        self.trace = float(scatter.diagonal().sum())

    def __call__(self, w: torch.Tensor) -> torch.Tensor:
        return self.held @ w if self.formed else self.held.T @ (self.held @ w)


def newton_schulz(m: torch.Tensor) -> torch.Tensor:
    """polar(M) as M·(MᵀM)^−½, by products alone: the SVD's gradient is unstable at close singular values."""
    gram = in_double(m.T @ m)
    bound = gram.detach().abs().sum(dim=1).max()
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    root, inverse = gram / bound, identity
    for _ in range(_MOST_POLAR_STEPS):
        factor = torch.addmm(identity, inverse, root, beta=1.5, alpha=-0.5)
        root, inverse = root @ factor, factor @ inverse
        if torch.dist(factor.detach(), identity) < 1e-4:
            break
    return m @ (inverse / bound.sqrt()).to(m.dtype).to(m.device)


def shrink_rows(m: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
    """The proximal map of ‖·‖₂,₁, the paper's GSoftNet."""
    return m * torch.relu(1 - by / torch.linalg.vector_norm(m, dim=1, keepdim=True).clamp_min(1e-12))


def shrink_entries(m: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
    """The proximal map of ‖·‖₁, the paper's SoftNet."""
    return m.sign() * torch.relu(m.abs() - by)


def unroll(covariance: Covariance, start: torch.Tensor, parameters: torch.Tensor) -> torch.Tensor:
    """W after one ADMM round for each row of ``parameters``."""
    w = y = z = start
    dual_y = dual_z = torch.zeros_like(start)
    for eta, alpha, beta, lam, mu in parameters:
        w = newton_schulz(covariance(w) + alpha * y - dual_y + beta * z - dual_z + w / eta)
        y = shrink_rows(w + dual_y / alpha, lam / alpha)
        z = shrink_entries(w + dual_z / beta, mu / beta)
        dual_y, dual_z = dual_y + alpha * (w - y), dual_z + beta * (w - z)
    return w


def loss_weights(shape: tuple[int, ...], penalty: float, l1_ratio: float) -> tuple[float, float]:
    """The loss's λ and μ, scaled so that both norms of a dense W count alike at any size."""
    columns, width = shape
    on_rows = 2 * penalty * (1 - l1_ratio) * math.sqrt(width / columns)
    return on_rows, 2 * penalty * l1_ratio / math.sqrt(columns)


def loss(covariance: Covariance, w: torch.Tensor, weights: tuple[float, float]) -> torch.Tensor:
    """The reconstruction error and the two norms. The weights are fixed: learned ones would fall to 0."""
    error = (covariance.trace - (w * covariance(w)).sum()) / 2
    return error + weights[0] * torch.linalg.vector_norm(w, dim=1).sum() + weights[1] * w.abs().sum()


def train(
    scatter: Scatter,
    start: np.ndarray,
    *,
    stages: int,
    shared: bool,
    weights: tuple[float, float],
    steps: int,
    deadline: float,
    device: torch.device | None = None,
) -> Trained:
    """Learn the logarithms of the stages' parameters by Adam, and keep the step with the lowest loss."""
    covariance, first = Covariance(scatter, device), torch.tensor(start, dtype=torch.float32, device=device)
    initial = [1, 1, 1, 0.4 * weights[0], 0.4 * weights[1]]
    logs = np.tile(np.log(initial), (1 if shared else stages, 1))
    adam = Adam(logs, _RATE)
    history: list[float] = []
    with torch.enable_grad():
        for step in range(steps + 1):
            leaf = torch.tensor(logs, dtype=torch.float32, requires_grad=True)
            parameters = leaf.exp().expand(stages, -1)
            w = unroll(covariance, first, parameters.to(first.device))
            value = loss(covariance, w, weights)
            history.append(value.item())
            if step == 0 or history[-1] < min(history[:-1]):
                best = Trained(w.detach().cpu().numpy(), parameters.detach().numpy().copy(), history)
            if step == steps or time.monotonic() > deadline:
                break
            logs -= adam.step(torch.autograd.grad(value, leaf)[0].numpy())
    return best
