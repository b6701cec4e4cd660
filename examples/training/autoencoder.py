"""Train a vector-quantised autoencoder, with PyTorch's cdist and with gokern's nearest."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

import gokern.torch as gt

Search = Callable[[Tensor, Tensor], Tensor]


def search_with_pytorch(latents: Tensor, codes: Tensor) -> Tensor:
    return torch.cdist(latents, codes).argmin(1)


def search_with_gokern(latents: Tensor, codes: Tensor) -> Tensor:
    return gt.nearest(latents, codes).indices[:, 0]


class Autoencoder(nn.Module):
    def __init__(self, search: Search) -> None:
        super().__init__()
        self.search = search
        self.encoder = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 4), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 32))
        self.codes = nn.Parameter(2 * torch.rand(8192, 4) - 1)

    def forward(self, x: Tensor) -> Tensor:
        """The loss: the reconstruction's error, and a pull between latents and their codes."""
        latents = self.encoder(x)
        with torch.no_grad():
            indices = self.search(latents, self.codes)
        chosen = self.codes.index_select(0, indices)
        passed_through = latents + (chosen - latents).detach()
        pull = mse_loss(chosen, latents.detach()) + 0.25 * mse_loss(latents, chosen.detach())
        return mse_loss(self.decoder(passed_through), x) + pull


def train(search: Search, steps: int = 150) -> tuple[list[float], float]:
    """The loss at every step, and the median seconds that a step took."""
    torch.manual_seed(0)
    model, mixing = Autoencoder(search), torch.randn(3, 32)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    losses, seconds = [], []
    for _ in range(steps):
        batch = torch.tanh(torch.randn(576, 3) @ mixing)  # a curved sheet in 32 dimensions
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())
    return losses, statistics.median(seconds)


VARIANTS = {"PyTorch": search_with_pytorch, "gokern": search_with_gokern}

if __name__ == "__main__":
    for name, variant in VARIANTS.items():
        losses, seconds = train(variant)
        print(f"{name:8} loss {losses[0]:.4f} -> {losses[-1]:.4f}, {1e3 * seconds:.2f} ms a step")
