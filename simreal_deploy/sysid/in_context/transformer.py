"""The sequence model, its training and its export. Only this file needs torch."""

import inspect
import io
import warnings
from typing import Any

import torch
from torch import nn

from simreal_deploy.sysid.in_context.context import INPUT, LENGTH, OUTPUT
from simreal_deploy.sysid.in_context.practice import Episodes
from simreal_deploy.sysid.in_context.steps import overview
from simreal_deploy.sysid.in_context.votes import fit_votes

WIDTH = 32
LAYERS = 2
HEADS = 2
OUTLIER = 5.0  # standard deviations, at which an input is cut
STRESS = 3.0  # on the inputs that matter most, which the ridge then shrinks less
RATE = 6e-3
DECAY = 0.1
BATCH = 64
CLOSE = 0.05  # of a range: larger errors, as just after a change, count only linearly
SHIFT, BLUR = 0.2, 1.5  # of a range, and standard deviations
OPSET = 14


class _Attention(nn.Module):  # type: ignore[misc]
    """(batch, heads, step, earlier step) weights, which know only how far back a step is."""

    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        self.heads = heads
        self.size = size
        self.ask = nn.Linear(WIDTH, heads * size)
        self.key = nn.Linear(WIDTH, heads * size)
        self.by_age = nn.Parameter(torch.zeros(heads, LENGTH))
        self.age = torch.arange(LENGTH)[:, None] - torch.arange(LENGTH)

    def forward(self, tokens: Any) -> Any:
        ask, key = (
            part(tokens).reshape(-1, LENGTH, self.heads, self.size).transpose(1, 2)
            for part in (self.ask, self.key)
        )
        bias = self.by_age[:, self.age.clamp(min=0)] - 1e9 * (self.age < 0).float()
        return (ask @ key.transpose(2, 3) / self.size**0.5 + bias).softmax(dim=3)


class _Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = _Attention(HEADS, 8)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.think = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH)
        )

    def forward(self, tokens: Any) -> Any:
        normal = self.norm(tokens)
        values = self.value(normal).reshape(-1, LENGTH, HEADS, WIDTH // HEADS).transpose(1, 2)
        read = (self.attention(normal) @ values).transpose(1, 2).reshape(-1, LENGTH, WIDTH)
        return tokens + read + self.think(tokens + read)


class _Scaler(nn.Module):  # type: ignore[misc]
    def __init__(self, sample: Any) -> None:
        super().__init__()
        spread = sample.std(dim=0)
        self.mean = sample.mean(dim=0)
        self.gain = torch.where(spread > 1e-7, 1 / spread, 0.0)

    def forward(self, rows: Any) -> Any:
        return ((rows - self.mean) * self.gain).clamp(-OUTLIER, OUTLIER)


class _Reader(nn.Module):  # type: ignore[misc]
    """Gives what a step votes by, and the little of it that the layers get to see."""

    def __init__(self, sample: Any, parameters: int, joints: int) -> None:
        super().__init__()
        self.count = parameters
        self.overview = torch.tensor(overview(joints)).float()
        self.whole = _Scaler(sample)
        self.brief = _Scaler(sample[:, parameters:] @ self.overview)

    def forward(self, rows: Any) -> tuple[Any, Any]:
        whole = self.whole(rows)
        brief = self.brief(rows[..., self.count :] @ self.overview)
        brief = torch.cat([brief, whole[..., : self.count]], dim=2)
        # A robot that stands still shows less, so its steps vote by other weights.
        lively = brief * torch.tanh(brief[..., :1] + 1)
        ones = torch.ones_like(rows[..., :1])
        return torch.cat([whole, STRESS * torch.cat([brief, lively, ones], dim=2)], dim=2), brief


class _Judge(nn.Module):  # type: ignore[misc]
    """Weighs the steps' votes, leaving out those from before a change, and corrects their mean."""

    def __init__(self, size: int, parameters: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(size + 2 * parameters, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH)
        )
        self.amend = nn.Linear(WIDTH, parameters)
        self.head = nn.Linear(WIDTH, parameters)
        self.layers = nn.Sequential(*(_Layer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.weigh = _Attention(parameters, 4)
        for each in (*self.amend.parameters(), *self.head.parameters()):
            nn.init.zeros_(each)

    def forward(self, brief: Any, guesses: Any, moves: Any) -> Any:
        # The factors bring each part to the size at which one learning rate suits them all.
        hidden = self.embed(torch.cat([brief, 4 * moves, 4 * (guesses + moves) - 2], dim=2))
        votes = guesses + moves + 0.1 * self.amend(hidden)
        tokens = self.layers(hidden)
        mean = self.weigh(tokens) @ votes.transpose(1, 2)[..., None]
        return mean[..., 0].transpose(1, 2) + 0.1 * self.head(tokens)


class _Estimator(nn.Module):  # type: ignore[misc]
    def __init__(self, reader: _Reader, weights: Any, judge: _Judge) -> None:
        super().__init__()
        self.reader = reader
        self.weights = weights
        self.judge = judge

    def forward(self, rows: Any) -> Any:
        inputs, brief = self.reader(rows)
        return self.judge(brief, rows[..., : self.reader.count], inputs @ self.weights)


def trained(episodes: Episodes, joints: int, updates: int, seed: int) -> bytes:
    """A new network, as ONNX."""
    torch.set_num_threads(1)  # more are slower at this size
    torch.manual_seed(seed)
    guesses, steps, truths, sound = (torch.tensor(each).float() for each in episodes[:4])
    rows = torch.cat([guesses, steps], dim=2)
    reader = _Reader(rows[sound > 0], truths.shape[2], joints)
    inputs, brief = reader(rows)
    fitted = fit_votes(inputs.double().numpy(), episodes.truths - episodes.guesses, episodes.sound)
    weights, moves = (torch.tensor(each).float() for each in fitted)
    judge = _Judge(brief.shape[2], truths.shape[2])
    optimiser = torch.optim.AdamW(judge.parameters(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=updates)
    for _ in range(updates):
        starts = torch.randint(rows.shape[1] - LENGTH + 1, (BATCH, 1))
        at = torch.randint(len(rows), (BATCH, 1)), starts + torch.arange(LENGTH)
        # Each episode is disguised anew, or the layers would know it by its values.
        shift = SHIFT * torch.randn(BATCH, 1, truths.shape[2])
        blurred = brief[at] + BLUR * torch.randn(BATCH, 1, brief.shape[2])
        proposed = judge(blurred, guesses[at] + shift, moves[at]) - shift
        misses = nn.functional.smooth_l1_loss(proposed, truths[at], reduction="none", beta=CLOSE)
        optimiser.zero_grad()
        (misses * sound[at][..., None]).mean().backward()
        nn.utils.clip_grad_norm_(judge.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return _exported(_Estimator(reader, weights, judge).eval(), rows[:2, :LENGTH])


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
