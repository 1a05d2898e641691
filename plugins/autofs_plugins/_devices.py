"""Where torch trains."""

from __future__ import annotations

import torch

from autofs.plugin import UserError


def choose_device(name: str, plugin: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(
            f"{plugin} cannot use the device {name!r} here. Set device to auto or cpu."
        ) from error


def in_double(values: torch.Tensor) -> torch.Tensor:
    """Apple's GPUs have no float64, so their tensors move to the CPU."""
    return (values.cpu() if values.is_mps else values).double()
