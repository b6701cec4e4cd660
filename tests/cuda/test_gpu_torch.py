"""gokern.torch on a real GPU."""

import pytest

torch = pytest.importorskip("torch")

from gradients import FUNCTIONS, values_and_gradients  # noqa: E402

import gokern.torch as gt  # noqa: E402


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_are_those_of_the_cpu(name):
    torch.testing.assert_close(*(values_and_gradients(name, device) for device in ("cuda", "cpu")))


def test_patch_takes_cuda_tensors_only_when_asked():
    a = torch.full((2, 3, 3), 2, device="cuda")
    with gt.patch(), pytest.raises(RuntimeError):
        a @ a  # PyTorch cannot multiply integers on a GPU
    with gt.patch(cuda=True, only=gt._patching.patch.OPERATORS):
        assert (a @ a).tolist() == [[[12] * 3] * 3] * 2
        assert a[a > 0].tolist() == [2] * 18
        far = torch.full((26, 1), 70000.0, device="cuda")
        assert torch.cdist(far, far[:1] + 3).tolist() == [[3]] * 26
