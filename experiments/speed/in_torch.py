"""The paper's model in PyTorch, channels last: as the paper writes it, and folded."""

import resource
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.speed import measure
from experiments.speed.workload import CHANNELS, WIDTHS, problem


class Literal(nn.Module):
    def __init__(self, tokens: Tensor, size: int, bands: int) -> None:
        super().__init__()
        self.rows, self.columns = (
            nn.Parameter((2 * torch.rand(size, size) - 1) / size**0.5) for _ in range(2)
        )
        self.mixing = nn.Parameter(2 * torch.rand(CHANNELS) - 1)
        self.first = nn.Conv2d(CHANNELS, WIDTHS[0], 3, padding=1)
        self.rest = nn.Sequential(
            nn.LeakyReLU(),
            nn.Conv2d(*WIDTHS, 3, padding=1),
            nn.LeakyReLU(),
            nn.Conv2d(WIDTHS[1], bands, 3, padding=1),
        )
        self.prepare(tokens, size)

    def prepare(self, tokens: Tensor, size: int) -> None:
        features = functional.interpolate(tokens.permute(2, 0, 1)[None], size, mode="bilinear")
        self.register_buffer("features", features)

    def first_layer(self) -> Tensor:
        low_rank = (self.rows @ self.columns)[None, :, :, None] * self.mixing
        return self.first(low_rank.permute(0, 3, 1, 2) + self.features)

    def forward(self) -> Tensor:
        return self.rest(self.first_layer())[0].permute(1, 2, 0)


class Folded(Literal):
    def prepare(self, tokens: Tensor, size: int) -> None:
        weights = functional.interpolate(torch.eye(len(tokens))[None], size, mode="linear")[0].T
        padded = functional.pad(weights, (0, 0, 1, 1))
        self.register_buffer("tokens", tokens)
        self.register_buffer("taps", torch.stack([padded[tap:][:size] for tap in range(3)], 1))

    def first_layer(self) -> Tensor:
        kernel = self.first.weight
        mixed = torch.einsum("rci,oiab->arbco", self.tokens, kernel)
        features = torch.tensordot(self.taps, torch.einsum("wbc,arbco->arwo", self.taps, mixed))
        patches = functional.unfold((self.rows @ self.columns)[None, None], 3, padding=1)[0]
        folded = torch.einsum("oiab,i->abo", kernel, self.mixing).flatten(0, 1)
        image = torch.addmm(features.flatten(0, 1), patches.T, folded) + self.first.bias
        return image.reshape(1, *features.shape).permute(0, 3, 1, 2)


def time_steps(repeats: int, form: str, size: int, bands: int, compiled: bool) -> measure.Timing:
    gpu = torch.cuda.is_available()
    device = torch.device("cuda" if gpu else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    image, observed, tokens = map(torch.from_numpy, problem(size, bands))
    model = {"literal": Literal, "folded": Folded}[form](tokens, size, bands)
    model = model.to(device, memory_format=torch.channels_last)
    image, observed = image.to(device), observed.to(device)
    optimizer = torch.optim.Adam(model.parameters(), 8e-4, weight_decay=1e-8, fused=True)
    forward = torch.compile(model) if compiled else model

    def steps(count: int) -> float:
        for _ in range(count):
            optimizer.zero_grad()
            loss = (observed * (forward() - image)).square().sum() / 2
            loss.backward()
            optimizer.step()
        return loss.item()

    started, first_loss = time.perf_counter(), steps(1)
    first, count = time.perf_counter() - started, 100 if gpu else 2
    steps(1)
    step = measure.median_seconds(lambda: steps(count), repeats) / count
    host = measure.resident_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    peak = torch.cuda.max_memory_allocated() if gpu else host
    square = torch.ones(measure.PRODUCT_SIDE, measure.PRODUCT_SIDE, device=device)
    torch.backends.cuda.matmul.allow_tf32 = True  # as its convolutions have by default
    rate = measure.product_rate(lambda: (square @ square)[0, 0].item())
    name = torch.cuda.get_device_name() if gpu else "cpu"
    return measure.Timing(step, max(0, first - step), first_loss, rate, name, peak)
