"""Tensors as arguments of the top-level pdist, searches and Index."""

import pickle

import pytest
import torch
from torch.testing import assert_close

import gokern as gk

X = torch.tensor([[0.0, 2, 0], [4, 0, 6], [0, 0, 1], [3, 5, 7]])
POINTS = X.numpy().copy()


def cityblock(u, v):
    return abs(u - v).sum()


CALLS = {
    "pdist": lambda x: gk.pdist(x, "dot"),
    "nearest to self": lambda x: gk.nearest(None, x, 5, radius=6),
    "nearest to one": lambda x: gk.nearest(x[0], x, 2, "dot"),
    "within": lambda x: gk.within(x, x, 6),
    "within, by query": lambda x: gk.within(None, POINTS, x[:, 2]),
    "count_within": lambda x: gk.count_within(None, x, x[:, 2]),
    "count_within of one": lambda x: gk.count_within(x[0], x, 6),
    "callable pdist": lambda x: gk.pdist(x, cityblock),
    "callable nearest": lambda x: gk.nearest(None, x, 5, cityblock, radius=6),
    "callable within": lambda x: gk.within(None, x, x[:, 2], cityblock),
    "callable count_within": lambda x: gk.count_within(x[0], x, 6, cityblock),
    "index of tensors": lambda x: gk.Index(x).within(None, 6),
    "index of an ndarray": lambda x: gk.Index(POINTS).nearest(x, 2),
    "index and objects": lambda x: gk.Index(x).count_within(POINTS[0].astype(object), 6),
    "pickled index": lambda x: pickle.loads(pickle.dumps(gk.Index(x))).count_within(None, 6),
}
every_call = pytest.mark.parametrize("name", CALLS)


@every_call
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.int32])
def test_a_tensor_gives_the_ndarrays_result_as_tensors(name, dtype):
    x = X.to(dtype).T.contiguous().T
    got, want = CALLS[name](x), CALLS[name](x.numpy())
    if isinstance(want, tuple):
        assert type(got) is type(want)
    else:
        got, want = [got], [want]
    for field, wanted in zip(got, want, strict=True):
        assert type(field) is torch.Tensor
        assert_close(field, torch.tensor(wanted), rtol=0, atol=0)


@every_call
def test_a_gradient_is_not_dropped_in_silence(name):
    with pytest.raises(TypeError, match="requires grad"):
        CALLS[name](X.clone().requires_grad_())


@pytest.mark.parametrize("metric", ["l1", cityblock])
def test_dtype_may_be_pytorchs(metric):
    for search in (gk.nearest, gk.within):
        assert search(X, X, 1, metric, dtype=torch.float64).distances.dtype is torch.float64


def test_an_index_keeps_a_copy():
    x = X.bfloat16()
    index = gk.Index(x, dtype=torch.float64)
    x.zero_()
    assert repr(index) == "<gokern.Index of 4 points in 3 dimensions: euclidean, float64>"
    assert index.nbytes == gk.Index(POINTS.astype("f2"), dtype="f8").nbytes
    assert index.nearest(X).indices.tolist() == [[0], [1], [2], [3]]


@pytest.mark.parametrize(
    "call", [gk.pdist, gk.Index, lambda x: gk.within(x, x, 1), lambda x: gk.count_within(x, x, 1)]
)
def test_what_a_gpu_lacks_names_the_way_round(call):
    class OnDevice(torch.Tensor):
        is_cuda = True

    with pytest.raises(NotImplementedError, match="has no CUDA kernel: move the arrays to the CPU"):
        call(X.as_subclass(OnDevice))
