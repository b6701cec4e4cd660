"""Steps of unmodified PyTorch code. Each maker returns a function that gives results to compare.

The models that others wrote have random weights, so nothing is downloaded.
"""

import functools
import importlib
import importlib.util
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.random import Generator

import gokern.torch as gt
from bench.arrays import Array
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import GOKERN, PYTORCH, to_numpy

Step: TypeAlias = Callable[[], Any]

# Between float32 results, relative to the largest entry of each. PyTorch's error is most of it.
_TOLERANCE = 2e-3


def _arrays(result: Any) -> Iterator[Array]:
    if isinstance(result, list | tuple):
        for part in result:
            yield from _arrays(part)
    else:
        yield np.asarray(to_numpy(result), np.float64)


def _difference(got: Any, want: Any) -> float:
    """The largest relative difference. A gradient that is all rounding is judged by the others."""
    pairs = [pair for pair in zip(_arrays(got), _arrays(want), strict=True) if pair[1].size]
    sizes = [np.abs(theirs).max() for _, theirs in pairs]
    least = _TOLERANCE * statistics.median(sizes)
    errors = [np.abs(a - b).max() / max(n, least) for (a, b), n in zip(pairs, sizes, strict=True)]
    return float(np.max(errors))


@dataclass(frozen=True)
class Program:
    name: str
    floor: float
    make: Callable[[], Step]
    package: str | None = None
    """What must be installed besides PyTorch."""

    def case(self, only: str | None = None) -> Case:
        """The step under `patch(only=only)`, beside the same step without it."""

        def make(rng: Generator) -> Problem:
            torch.manual_seed(0)
            step = self.make()
            contenders = [
                Contender(GOKERN, "step()", setting=functools.partial(gt.patch, only=only)),
                Contender(PYTORCH, "step()"),
            ]
            error = functools.partial(_difference, want=step())
            return Problem({"step": step}, contenders, error, _TOLERANCE, traffic=0)

        return Case(self.name, make, [Floor(self.floor, PYTORCH)])


def _with_gradients(loss: Callable[[], Any], leaves: list[Any]) -> Step:
    def step() -> Any:
        value = loss()
        return value, torch.autograd.grad(value, leaves)

    return step


def _transformer() -> Step:
    layer = torch.nn.TransformerEncoderLayer(
        512, 8, 1024, 0.0, "gelu", batch_first=True, bias=False
    )
    x, target = torch.randn(2, 4, 64, 512)
    return _with_gradients(lambda: (layer(x) - target).square().mean(), list(layer.parameters()))


def _nonzero() -> Step:
    x = torch.randn(512, dtype=torch.float64)
    return lambda: torch.nonzero(x)


def _detection() -> Step:
    scores, boxes = torch.rand(1000, 90), torch.rand(1000, 90, 4)
    labels, anchors, masks = torch.arange(1000), torch.rand(1000, 4), torch.rand(1000, 32)
    thresholds = torch.rand(90).tolist()

    def step() -> Any:
        kept: list[Any] = []
        for label, threshold in enumerate(thresholds):
            (rows,) = torch.where(scores[:, label] > threshold)
            kept += (
                scores[rows, label],
                boxes[rows, label],
                labels[rows],
                anchors[rows],
                masks[rows],
            )
        return kept

    return step


def _loss(rows: int, d: int) -> Step:
    x, y = (torch.randn(rows, d, requires_grad=True) for _ in range(2))
    labels = torch.arange(rows)
    loss = torch.nn.functional.cross_entropy
    return _with_gradients(lambda: loss(-torch.cdist(x, y), labels), [x, y])


def _quantise() -> Step:
    x, codes = torch.randn(576, 4), torch.randn(8192, 4)
    return lambda: torch.cdist(x, codes).min(1).values


def _mask_rcnn() -> Step:
    detection = importlib.import_module("torchvision.models.detection")
    model = detection.maskrcnn_resnet50_fpn(weights=None, weights_backbone=None).eval()
    corners = torch.rand(1000, 2) * 400
    proposals = torch.cat([corners, corners + 10 + torch.rand(1000, 2) * 70], 1)
    logits, offsets = torch.randn(1000, 91) * 2, torch.randn(1000, 91 * 4)
    masks, sizes = torch.rand(100, 1, 28, 28), [(480, 640)]

    def step() -> Any:
        found = model.roi_heads.postprocess_detections(logits, offsets, [proposals], sizes)
        (boxes,), (scores,), (labels,) = found
        result = {"boxes": boxes, "scores": scores, "labels": labels, "masks": masks[: len(boxes)]}
        return list(model.transform.postprocess([result], sizes, sizes)[0].values())

    return step


def _llama() -> Step:
    transformers = importlib.import_module("transformers")
    config = transformers.LlamaConfig(
        vocab_size=2048,
        hidden_size=256,
        intermediate_size=688,
        num_hidden_layers=2,
        num_attention_heads=8,
    )
    model, tokens = transformers.LlamaForCausalLM(config), torch.randint(2048, (4, 64))
    return _with_gradients(lambda: model(tokens, labels=tokens).loss, list(model.parameters()))


def _vq_model() -> Step:
    diffusers = importlib.import_module("diffusers")
    model = diffusers.VQModel(block_out_channels=(32,), latent_channels=4, num_vq_embeddings=8192)
    images = torch.randn(1, 3, 24, 24)
    # Its initial codes lie so close together that rounding would choose among them.
    torch.nn.init.normal_(model.quantize.embedding.weight)

    def loss() -> Any:
        output = model(images)
        return (output.sample - images).square().mean() + output.commit_loss

    return _with_gradients(loss, list(model.parameters()))


PROGRAMS = [
    Program("Training step of a transformer without biases, 4x64x512", 0.97, _transformer),
    Program("torch.nonzero, float64 512", 1.5, _nonzero),
    Program("Detection post-processing, 90 classes", 1, _detection),
    Program("Softmax loss over cdist with backward, 1024x1024x8", 1.2, lambda: _loss(1024, 8)),
    Program("Softmax loss over cdist with backward, 512x512x768", 1, lambda: _loss(512, 768)),
    Program("cdist and min, 576x8192x4", 2, _quantise),
]

MODELS = [
    Program("Mask R-CNN post-processing", 0.97, _mask_rcnn, "torchvision"),
    Program("Llama, 2 layers of 256, with backward", 0.97, _llama, "transformers"),
    Program("VQModel, 8192 codes, with backward", 0.97, _vq_model, "diffusers"),
]


def _decorated(rng: Generator) -> Problem:
    """Entering and leaving the patch is timed too, at every call."""

    def keep(boxes: Any, scores: Any) -> Any:
        return boxes[scores > 0.5]

    boxes, scores = (torch.from_numpy(rng.random(shape, np.float32)) for shape in ((1000, 4), 1000))
    operands = {"boxes": boxes, "scores": scores, "plain": keep, "patched": gt.patch()(keep)}
    contenders = [
        Contender(GOKERN, "patched(boxes, scores)"),
        Contender(PYTORCH, "plain(boxes, scores)"),
    ]
    error = functools.partial(_difference, want=keep(boxes, scores))
    return Problem(operands, contenders, error, 0, traffic=0)


def jobs() -> list[Case]:
    name = "A mask on 1000 boxes, in a function decorated with patch()"
    decorated = Case(name, _decorated, [Floor(0.8, PYTORCH)])
    return [*(program.case() for program in PROGRAMS), decorated]


def operators() -> Iterator[Case]:
    """Each step under the default patch, and then under each operator that it reaches."""
    from gokern.torch._patching.patch import OPERATORS

    for program in (*PROGRAMS, *MODELS):
        if program.package and not importlib.util.find_spec(program.package):
            print(f"{program.name} needs {program.package}", file=sys.stderr)
            continue
        yield program.case()
        step = program.make()
        for name in OPERATORS:
            with gt.patch(only=name) as patched:
                step()
            taken, declined = patched.report()[name]
            if taken or declined:
                title = f"{program.name}: {name} alone takes {taken} of {taken + declined} calls"
                yield replace(program.case(name), name=title, floors=[])
