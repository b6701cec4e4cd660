"""Train a network that sends each sample to one of two experts, and merges their answers."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

import gokern.torch as gt

Router = Callable[[Tensor, Tensor, nn.Module, nn.Module], Tensor]
WIDTH = 8


def route_with_pytorch(x: Tensor, left: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
    merged, right = torch.empty_like(x), ~left
    merged[left] = first(x[left])
    merged[right] = second(x[right])
    return merged


def route_with_gokern(x: Tensor, left: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
    right = ~left
    merged = gt.boolean_scatter(first(gt.boolean_mask(x, left)), left)
    return merged + gt.boolean_scatter(second(gt.boolean_mask(x, right)), right)


class Switch(nn.Module):
    def __init__(self, router: Router) -> None:
        super().__init__()
        self.router = router
        self.stem = nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(WIDTH, 1)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        score = self.gate(x)
        # Weighting an answer by the gate's confidence is what gives the gate a gradient.
        return self.router(self.stem(x), score[:, 0] > 0, *self.experts) * score.abs().sigmoid()


def train(router: Router, steps: int = 150) -> tuple[list[float], float]:
    """The loss at every step, and the median seconds that a step took."""
    torch.manual_seed(0)
    model, rules = Switch(router), torch.randn(2, WIDTH, WIDTH) / WIDTH**0.5
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    losses, seconds = [], []
    for _ in range(steps):
        batch = torch.randn(32768, WIDTH)
        target = torch.where(batch[:, :1] > 0, *(batch @ rules))  # a rule for each half-space
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = mse_loss(model(batch), target)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())
    return losses, statistics.median(seconds)


VARIANTS = {"PyTorch": route_with_pytorch, "gokern": route_with_gokern}

if __name__ == "__main__":
    for name, variant in VARIANTS.items():
        losses, seconds = train(variant)
        print(f"{name:8} loss {losses[0]:.4f} -> {losses[-1]:.4f}, {1e3 * seconds:.2f} ms a step")
