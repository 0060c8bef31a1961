"""A small convolutional network that finds the cube in an image, and its supervised training."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.so101_see.pictures import Pictures
from training.so101_see.task import HEIGHT, WIDTH

STRIDE = 2  # pixels to a cell of the heat map
ROWS, COLUMNS = HEIGHT // STRIDE, WIDTH // STRIDE
PEAK = 3.0  # pixels around the likeliest cell, over which the place is averaged
LABEL_WIDTH = 1.0  # pixels: the standard deviation of the wanted heat map
BATCH = 32
LEARNING_RATE = 6e-3


def _layer(inputs: int, outputs: int, size: int, **options: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, bias=False, **options)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Detector(nn.Module):
    """A spatial softmax over the cells of an image, with one more class for "no cube"."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_layer(3, 24, 4, stride=STRIDE, padding=1),
            *_layer(24, 16, 1),
            *_layer(16, 16, 3, padding=1),
            *_layer(16, 16, 3, padding=2, dilation=2),
            *_layer(16, 16, 3, padding=1),
            nn.Conv2d(16, 1, 1),
        )
        nn.init.constant_(self.layers[-1].bias, -5.0)
        cells = torch.cartesian_prod(torch.arange(ROWS), torch.arange(COLUMNS)).flip(1)
        self.register_buffer("centres", STRIDE * (cells + 0.5))

    def logits(self, images: Tensor) -> Tensor:
        """(batch, cells + 1) for images from 0 to 1. The last, for no cube, is always 0."""
        # In logarithms, a change of exposure or white balance is an offset, which edges ignore.
        heat = self.layers(torch.log(images + 0.04) + 1.0).flatten(1)
        return torch.cat([heat, torch.zeros_like(heat[:, :1])], dim=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The place, (batch, 2) pixels, and the probability that the cube is there, (batch, 1).

        Only the peak counts: the mean of two candidates would be a place where there is nothing.
        """
        chances = self.logits(images).softmax(dim=1)[:, :-1]
        peak = self.centres[chances.argmax(dim=1)]
        near = chances * ((self.centres - peak[:, None]).abs().amax(dim=2) < PEAK).float()
        confidence = near.sum(dim=1, keepdim=True)
        return near @ self.centres / (confidence + 1e-12), confidence


def _augmented(images: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """Mirrored or not, and as another camera might give them: in colour, sharpness and noise."""
    count = len(images)

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(count, channels, 1, 1).uniform_(low, high)

    if torch.rand(()) < 0.5:
        images = images.flip(3)
        places = torch.stack([WIDTH - places[:, 0], places[:, 1]], dim=1)
    grey = images.mean(dim=1, keepdim=True)
    images = torch.lerp(grey, images, uniform(0.7, 1.15))
    kernel = torch.full((3, 1, 3, 3), 1 / 9)
    blurred = functional.conv2d(images, kernel, padding=1, groups=3)
    images = torch.lerp(images, blurred, uniform(-0.3, 0.5))
    images = images * uniform(0.7, 1.3) * uniform(0.92, 1.08, 3) + uniform(-0.02, 0.05)
    return (images + uniform(0.0, 0.02) * torch.randn(images.shape[1:])).clamp(0, 1), places


def train(pictures: Pictures, steps: int, *, augment: bool) -> Detector:
    """Minimises the cross-entropy to a Gaussian on the cube, or to "no cube" if it is hidden."""
    detector = Detector().to(memory_format=torch.channels_last)
    images = torch.from_numpy(pictures.images)
    places = torch.from_numpy(pictures.places).float()
    visible = torch.from_numpy(pictures.visible).float()[:, None]
    optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)
    recent = 0.0
    for step in range(1, steps + 1):
        batch = torch.randint(len(images), (BATCH,))
        shown = (images[batch] / 255).contiguous(memory_format=torch.channels_last)
        shown, place = _augmented(shown, places[batch]) if augment else (shown, places[batch])
        heat = (-torch.cdist(place, detector.centres).square() / (2 * LABEL_WIDTH**2)).clamp(-50)
        wanted = torch.cat([visible[batch] * heat.softmax(dim=1), 1 - visible[batch]], dim=1)
        logarithms = detector.logits(shown).log_softmax(dim=1)
        loss = functional.kl_div(logarithms, wanted, reduction="batchmean")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent += loss.item()
        if step % 500 == 0:
            print(f"step {step} of {steps}: divergence {recent / 500:.3f}", flush=True)
            recent = 0.0
    return detector.eval()
