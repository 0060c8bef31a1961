"""The sequence model, its training and its export. Only this file needs torch.

With p_t the twin's parameters during step t, and z_t that step's encoded features:

    v_t = p_t + W^T z_t + a learnt refinement             (W is from ridge regression)
    estimate_T = sum_{t <= T} a_Tt v_t + a learnt offset  (a is causal attention, per parameter)

Tensors are (batch, LENGTH, ...), and parameters are fractions of their ranges.
"""

import inspect
import io
import warnings
from typing import Any

import torch
from torch import nn

from simreal_deploy.sysid.in_context.context import INPUT, LENGTH, OUTPUT
from simreal_deploy.sysid.in_context.episodes import Episodes
from simreal_deploy.sysid.in_context.features import summary_matrix
from simreal_deploy.sysid.in_context.ridge import fit_ridge

WIDTH = 32
LAYERS = 2
HEADS = 2
OUTLIER = 5.0  # standard deviations, at which an input is cut
EMPHASIS = 3.0  # on the inputs that matter most, which the ridge then shrinks less
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.1
BATCH = 64
HUBER_DELTA = 0.05  # of a range: larger errors, as just after a change, count only linearly
SHIFT = 0.2  # of a range: the deviation of the random offset that augments the parameters
NOISE = 1.5  # the deviation of the random offset that augments the standardised summary
OPSET = 14


class _Attention(nn.Module):  # type: ignore[misc]
    """Causal attention weights, (batch, heads, step, earlier step), with relative position bias."""

    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        self.heads = heads
        self.size = size
        self.query = nn.Linear(WIDTH, heads * size)
        self.key = nn.Linear(WIDTH, heads * size)
        self.position_bias = nn.Parameter(torch.zeros(heads, LENGTH))
        self.age = torch.arange(LENGTH)[:, None] - torch.arange(LENGTH)

    def forward(self, tokens: Any) -> Any:
        query, key = (
            part(tokens).reshape(-1, LENGTH, self.heads, self.size).transpose(1, 2)
            for part in (self.query, self.key)
        )
        bias = self.position_bias[:, self.age.clamp(min=0)] - 1e9 * (self.age < 0).float()
        return (query @ key.transpose(2, 3) / self.size**0.5 + bias).softmax(dim=3)


class _Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = _Attention(HEADS, 8)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH)
        )

    def forward(self, tokens: Any) -> Any:
        normalised = self.norm(tokens)
        values = self.value(normalised).reshape(-1, LENGTH, HEADS, WIDTH // HEADS).transpose(1, 2)
        read = (self.attention(normalised) @ values).transpose(1, 2).reshape(-1, LENGTH, WIDTH)
        return tokens + read + self.feed_forward(tokens + read)


class _Standardiser(nn.Module):  # type: ignore[misc]
    def __init__(self, sample: Any) -> None:
        super().__init__()
        spread = sample.std(dim=0)
        self.mean = sample.mean(dim=0)
        self.gain = torch.where(spread > 1e-7, 1 / spread, 0.0)

    def forward(self, rows: Any) -> Any:
        return ((rows - self.mean) * self.gain).clamp(-OUTLIER, OUTLIER)


class _Encoder(nn.Module):  # type: ignore[misc]
    """Gives each step's inputs to the ridge regression, and its summary for the transformer."""

    def __init__(self, sample: Any, parameters: int, joints: int) -> None:
        super().__init__()
        self.count = parameters
        self.summary_matrix = torch.tensor(summary_matrix(joints)).float()
        self.standardised = _Standardiser(sample)
        self.summary = _Standardiser(sample[:, parameters:] @ self.summary_matrix)

    def forward(self, rows: Any) -> tuple[Any, Any]:
        standardised = self.standardised(rows)
        summary = self.summary(rows[..., self.count :] @ self.summary_matrix)
        summary = torch.cat([summary, standardised[..., : self.count]], dim=2)
        # A robot that stands still shows less, so gating by speed gives it other weights.
        gated = summary * torch.tanh(summary[..., :1] + 1)
        ones = torch.ones_like(rows[..., :1])
        return torch.cat(
            [standardised, EMPHASIS * torch.cat([summary, gated, ones], dim=2)], dim=2
        ), summary


class _Transformer(nn.Module):  # type: ignore[misc]
    """Averages the steps' estimates, leaving out those before a change, and corrects the mean."""

    def __init__(self, size: int, parameters: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(size + 2 * parameters, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH)
        )
        self.refine = nn.Linear(WIDTH, parameters)
        self.head = nn.Linear(WIDTH, parameters)
        self.layers = nn.Sequential(*(_Layer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.pooling = _Attention(parameters, 4)
        for each in (*self.refine.parameters(), *self.head.parameters()):
            nn.init.zeros_(each)

    def forward(self, summary: Any, estimates: Any, increments: Any) -> Any:
        # The factors bring each part to the size at which one learning rate suits them all.
        hidden = self.embed(
            torch.cat([summary, 4 * increments, 4 * (estimates + increments) - 2], dim=2)
        )
        per_step = estimates + increments + 0.1 * self.refine(hidden)
        tokens = self.layers(hidden)
        mean = self.pooling(tokens) @ per_step.transpose(1, 2)[..., None]
        return mean[..., 0].transpose(1, 2) + 0.1 * self.head(tokens)


class _Estimator(nn.Module):  # type: ignore[misc]
    def __init__(self, encoder: _Encoder, weights: Any, transformer: _Transformer) -> None:
        super().__init__()
        self.encoder = encoder
        self.weights = weights
        self.transformer = transformer

    def forward(self, rows: Any) -> Any:
        inputs, summary = self.encoder(rows)
        return self.transformer(summary, rows[..., : self.encoder.count], inputs @ self.weights)


def trained(episodes: Episodes, joints: int, updates: int, seed: int) -> bytes:
    """A new network as ONNX, after `updates` steps of AdamW on the Huber loss."""
    torch.set_num_threads(1)  # more are slower at this size
    torch.manual_seed(seed)
    estimates, steps, truths, valid = (torch.tensor(each).float() for each in episodes[:4])
    rows = torch.cat([estimates, steps], dim=2)
    encoder = _Encoder(rows[valid > 0], truths.shape[2], joints)
    inputs, summary = encoder(rows)
    fitted = fit_ridge(
        inputs.double().numpy(), episodes.truths - episodes.estimates, episodes.valid
    )
    weights, increments = (torch.tensor(each).float() for each in fitted)
    transformer = _Transformer(summary.shape[2], truths.shape[2])
    optimiser = torch.optim.AdamW(
        transformer.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=updates)
    for _ in range(updates):
        starts = torch.randint(rows.shape[1] - LENGTH + 1, (BATCH, 1))
        at = torch.randint(len(rows), (BATCH, 1)), starts + torch.arange(LENGTH)
        # Without this augmentation, the layers would memorise each episode by its values.
        shift = SHIFT * torch.randn(BATCH, 1, truths.shape[2])
        noisy = summary[at] + NOISE * torch.randn(BATCH, 1, summary.shape[2])
        proposed = transformer(noisy, estimates[at] + shift, increments[at]) - shift
        losses = nn.functional.smooth_l1_loss(
            proposed, truths[at], reduction="none", beta=HUBER_DELTA
        )
        optimiser.zero_grad()
        (losses * valid[at][..., None]).mean().backward()
        nn.utils.clip_grad_norm_(transformer.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return _exported(_Estimator(encoder, weights, transformer).eval(), rows[:2, :LENGTH])


def _exported(net: _Estimator, example: Any) -> bytes:
    file = io.BytesIO()
    # Newer releases default to an exporter that needs further packages.
    tracing = (
        {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net,
            (example,),
            file,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={name: {0: "robots"} for name in (INPUT, OUTPUT)},
            opset_version=OPSET,
            **tracing,
        )
    return file.getvalue()
