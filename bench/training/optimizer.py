"""The update rule: clipping, the learning-rate schedule, and Adam with or without Muon."""

import math
from typing import Any

import torch
from torch import nn

from bench.config import Train
from bench.training.muon import Muon

OUTER_LAYERS = ("first.", "last.", "embed")  # Muon suits hidden layers only
NORM_MEMORY = 0.95


def schedule(step: int, train: Train) -> float:
    """The share of the peak learning rate at a step, counted from 0."""
    warmup = train.warmup * train.steps
    if step + 1 < warmup:
        return (step + 1) / warmup
    progress = max(0.0, step - warmup) / max(1.0, train.steps - warmup)
    return {"constant": 1.0, "linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2}[train.decay]


class Optimizer:
    """With `own_gradients` they add up in fixed tensors, and not in a CUDA graph's, which the next pass overwrites."""

    def __init__(self, model: nn.Module, train: Train, bfloat16: bool, own_gradients: bool = False) -> None:
        self.train, self.weights, self.own_gradients = train, list(model.parameters()), own_gradients
        if own_gradients:
            for weight in self.weights:
                weight.grad = torch.zeros_like(weight)
        hidden: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, weight in model.named_parameters():
            by_muon = train.optimizer == "muon" and weight.ndim > 1 and not name.startswith(OUTER_LAYERS)
            (hidden if by_muon else rest).append(weight)
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, train.lr, weight_decay=train.weight_decay, fused=True)
        ]
        if hidden:
            self.parts.append(Muon(hidden, train.muon_lr, train.weight_decay, bfloat16))
        self.usual_norm = torch.zeros((), device=self.weights[0].device)

    def _clip(self, multiple: float) -> None:
        # Losses differ in scale by orders of magnitude, so a fixed threshold would treat methods unequally.
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        usual = torch.where(self.usual_norm > 0, self.usual_norm, norm)
        # torch's own clipping would read the threshold on the host, and so wait for the device.
        torch._foreach_mul_(gradients, (multiple * usual / (norm + 1e-6)).clamp_max(1))
        self.usual_norm = usual.lerp(torch.minimum(norm, multiple * usual), 1 - NORM_MEMORY)

    def step(self, step: int) -> None:
        if self.train.clip:
            self._clip(self.train.clip)
        for part, peak in zip(self.parts, (self.train.lr, self.train.muon_lr), strict=False):
            for group in part.param_groups:
                group["lr"] = peak * schedule(step, self.train)
            part.step()
            part.zero_grad(set_to_none=not self.own_gradients)

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [part.state_dict() for part in self.parts], "usual_norm": self.usual_norm}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        self.usual_norm = state["usual_norm"].to(self.usual_norm.device)
