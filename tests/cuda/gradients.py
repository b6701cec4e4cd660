"""Values and gradients of gokern.torch, to compare between the CPU and a device."""

import torch

import gokern.torch as gt

FUNCTIONS = {
    "cdist": gt.cdist,
    "cdist, p = 1": lambda x, y: gt.cdist(x, y, 1),
    "cdist, p = 3": lambda x, y: gt.cdist(x, y, 3),
    "nearest": lambda x, y: gt.nearest(x, y, 2).distances,
    "nearest, with no device kernel": lambda x, y: gt.nearest(x, y, 2, "canberra").distances,
    "boolean_mask": lambda x, y: gt.boolean_mask(x * y, x[..., 0] > 0, size=9),
    "boolean_scatter": lambda x, y: gt.boolean_scatter(gt.masked_select(x * y, x > 0), x > 0),
    "matmul": lambda x, y: gt.matmul(x, y.mT),
    "differentiable_count": lambda x, y: gt.differentiable_count(x.relu() * y, 1),
}


def values_and_gradients(name, device):
    generator = torch.Generator().manual_seed(0)
    x, y = (
        torch.randn(shape, dtype=torch.float64, generator=generator).to(device).requires_grad_()
        for shape in [(2, 4, 5), (4, 5)]
    )
    result = FUNCTIONS[name](x, y)
    gradients = torch.autograd.grad(result.sin().sum(), (x, y))
    return [tensor.detach().cpu() for tensor in (result, *gradients)]
