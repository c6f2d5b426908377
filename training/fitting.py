"""Fitting the judge's network to recorded decisions."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from strategies.bayes.judge import GAINS, log_odds, worth_of_passing
from strategies.space.parameters import Array
from training.recording import Decisions

WIDTH = 64
BATCH, RATE, DECAY = 192, 6e-3, 0.05
LARGEST_GAIN = 3.0
SLIGHT = 0.3  # where all points together gain less, which was best hardly matters
Weights = dict[str, torch.Tensor]


def fit(decisions: Decisions, passes: float) -> dict[str, Array]:
    torch.manual_seed(0)
    tensors = [torch.from_numpy(each) for each in decisions]
    layers = _layers(decisions.campaigns.shape[-1], decisions.points.shape[-1])
    weights = layers | _scales("campaign", tensors[0]) | _scales("point", tensors[1][:, ::5])
    steps = int(passes * len(decisions.gains) / BATCH) + 20
    optimiser = torch.optim.AdamW(layers.values(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1)
    for _ in range(steps):
        rows = torch.randint(len(decisions.gains), (BATCH,))
        optimiser.zero_grad()
        _loss(weights, *(each[rows].float() for each in tensors)).backward()
        optimiser.step()
        schedule.step()
    return {name: each.detach().numpy() for name, each in weights.items()}


def _layers(of_campaign: int, of_point: int) -> Weights:
    shapes = {
        "campaign": (of_campaign, WIDTH),
        "context": (WIDTH, WIDTH),
        "point": (of_point, WIDTH),
        "hidden": (WIDTH, WIDTH),
        "output": (WIDTH, len(GAINS)),
    }
    layers = {}
    for name, (inputs, outputs) in shapes.items():
        layers[name] = torch.randn(inputs, outputs) / (3 * inputs) ** 0.5
        layers[f"{name}_bias"] = torch.zeros(outputs)
    return {name: each.requires_grad_() for name, each in layers.items()}


def _scales(name: str, clues: torch.Tensor) -> Weights:
    rows = clues.flatten(end_dim=-2).float()
    low, high = torch.from_numpy(np.quantile(rows, [1e-4, 1 - 1e-4], axis=0)).float()
    scales = {"low": low, "high": high, "mean": rows.mean(0), "spread": rows.std(0) + 0.01}
    return {f"{name}_{kind}": each for kind, each in scales.items()}


def _loss(
    weights: Weights, campaigns: torch.Tensor, points: torch.Tensor, gains: torch.Tensor
) -> torch.Tensor:
    """The odds should be right, and above all the points of one decision in the right order."""
    odds = log_odds(weights, campaigns, points, silu)
    passed = (gains[..., None] > torch.tensor(GAINS)).float()
    reached = torch.cat([torch.ones_like(passed[..., :1]), passed[..., :-1]], dim=-1)
    of_odds = binary_cross_entropy_with_logits(odds, passed, reached, reduction="sum")
    expected = odds.sigmoid().cumprod(-1) @ torch.tensor(worth_of_passing()).float()
    earned = gains.clamp(0, LARGEST_GAIN)
    shares = earned / (earned.sum(1, keepdim=True) + SLIGHT)
    of_order = -(shares * (expected + 1e-20).log().log_softmax(1)).sum()
    return of_odds / gains.numel() + of_order / len(gains)
