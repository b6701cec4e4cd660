"""What patch() reaches, what it hands back, and that it comes off."""

import asyncio
import contextlib
import itertools
import threading

import pytest
import torch
from calls import gradients, inputs
from processes import run_quietly
from torch.testing import assert_close

import gokern.torch as gt
from gokern.torch._patching import cpu, switches, thresholds
from gokern.torch._patching.patch import OPERATORS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ALL = list(OPERATORS)
X = inputs([(2, 16, 16)])[0]
MASK = X > 0

SPELLINGS = {
    "count_nonzero": [torch.count_nonzero, lambda x: x.count_nonzero(1)],
    "nonzero": [
        torch.nonzero,
        torch.argwhere,
        torch.where,
        lambda x: x.nonzero(as_tuple=True),
        lambda x: x.nonzero_static(size=5),
    ],
    "masked_select": [
        lambda x: x.masked_select(MASK[0]),
        lambda x: x[0, :, :1].masked_select(MASK),
    ],
    "index": [lambda x: x[MASK], lambda x: x[:, MASK[0, 0]], lambda x: x[..., MASK[0, 0]]],
    "cdist": [lambda x, cdist=torch.cdist: cdist(x, x + 1)],
    "pdist": [lambda x: torch.pdist(x[0]), lambda x: torch.nn.functional.pdist(x[0].T, 1)],
    "bmm": [lambda x: x @ x, lambda x: x.bmm(x), lambda x: torch.bmm(x, x, out=x * 0)],
    "matmul": [lambda x: x @ x, lambda x: x[0].matmul(x[1]), lambda x: x @ x[0]],
}
every_spelling = pytest.mark.parametrize(
    ("name", "call"), [(name, call) for name, calls in SPELLINGS.items() for call in calls]
)


def calls(operator):
    return switches.SWITCHES[operator, "CPU"].calls.tolist()


def is_patched():
    before = calls("nonzero")
    X.nonzero()
    return calls("nonzero") != before


@contextlib.contextmanager
def switched_off():
    """Every kernel is registered, but none is wanted."""
    gt.patch(only=ALL)(lambda: None)()
    yield
    gt.patch().undo()


@every_spelling
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_it_reaches_every_spelling_until_undone(name, call, mode):
    with mode():
        x = X > 0 if call is torch.where else X
        with gt.patch(only=name) as patched:
            got = call(x)
        assert_close(got, call(x), check_stride=True)
    assert patched.report() == {name: (1, 0)}


@every_spelling
def test_a_kernel_that_is_switched_off_is_pytorchs(name, call):
    x = X > 0 if call is torch.where else X
    want, before = call(x), list(map(calls, OPERATORS[name]))
    with switched_off():
        assert_close(call(x), want, rtol=0, atol=0, check_stride=True)
    assert list(map(calls, OPERATORS[name])) == before


@every_spelling
def test_only_leaves_the_rest_alone(name, call):
    others = set(ALL) - {name, "bmm", "matmul"}
    operators = OPERATORS[name]
    before = [calls(operator) for operator in operators]
    with gt.patch(only=others):
        call(X > 0 if call is torch.where else X)
    assert [calls(operator) for operator in operators] == before


@pytest.mark.parametrize(
    ("only", "error"), [("mm", ValueError), (["cdist", 3], ValueError), (3, TypeError)]
)
def test_an_unknown_operator_is_refused_and_nothing_patched(only, error):
    with pytest.raises(error, match="patch: only"):
        gt.patch(only=only)
    assert not is_patched()


def test_a_report_covers_its_own_patch():
    with gt.patch(only=ALL) as outer:
        X @ X
        with gt.patch(only=["index", "nonzero"]) as inner:
            X[MASK], X[torch.tensor([0])]
        X[MASK]
    X[MASK]
    assert inner.report() == {"nonzero": (0, 0), "index": (1, 1)}
    assert outer.report() == dict.fromkeys(ALL, (0, 0)) | {"index": (2, 1), "bmm": (1, 0)}


def test_a_decorated_function_is_patched_during_its_calls_only():
    patched = gt.patch(only="nonzero")

    @patched
    def descend(depth):
        """Its docstring."""
        if depth < 0:
            raise KeyError
        return (depth == 0 or descend(depth - 1)) and is_patched()

    assert not is_patched() and descend.__doc__ == "Its docstring."
    assert descend(2) and not is_patched()
    with pytest.raises(KeyError):
        descend(-1)
    assert not is_patched() and descend(0)
    assert patched.report() == {"nonzero": (4, 0)}


def test_generators_and_coroutines_may_be_decorated():
    @gt.patch()
    def generate():
        yield is_patched()

    @gt.patch()
    async def wait():
        await asyncio.sleep(0)
        return is_patched()

    assert list(generate()) == [True] and asyncio.run(wait()) and not is_patched()
    with pytest.raises(TypeError, match="cannot decorate"):
        gt.patch()(3)
    assert not is_patched()


@pytest.mark.parametrize("name", ["masked_select", "index", "cdist", "matmul"])
def test_gradients_are_pytorchs(name):
    x = X.clone().requires_grad_()
    for call in SPELLINGS[name]:
        want = gradients([call(x)], x)
        with gt.patch(only=ALL):
            result = call(x)
            assert_close(gradients([result], x), want)
        assert ("Gokern" in result.grad_fn.name()) == (name == "cdist")


def test_transforms_work_under_it():
    def loss(x):
        return (x @ x)[MASK[0]].sin().sum()

    def run():
        return torch.vmap(torch.func.grad(loss))(X), torch.func.jvp(loss, (X[0],), (X[1],))

    want = run()
    with gt.patch():
        assert_close(run(), want)


def test_other_indexing_is_pytorchs():
    indexings = [
        lambda: X[torch.tensor([1, 0])],
        lambda: X[:, MASK[0, 0], MASK[0, 0]],
        lambda: X[torch.tensor(True)],
    ]
    want = [call() for call in indexings]
    with gt.patch(only="index") as patched:
        assert_close([call() for call in indexings], want)
    assert patched.report()["index"].taken == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: X[MASK[0]],
        lambda: X[torch.tensor([2])],
        lambda: X[torch.tensor([0.5])],
        lambda: X[torch.tensor([0, 1]), torch.tensor([0, 1, 2])],
        lambda: torch.ops.aten.index(X, [MASK, None, None, None]),
        lambda: X.count_nonzero(3),
        lambda: X.count_nonzero((0, 0)),
        lambda: X.to(torch.float8_e5m2).nonzero(),
        lambda: X.nonzero_static(size=-1),
        lambda: X.masked_select(X),
        lambda: X.masked_select(MASK[:, :3]),
        lambda: MASK @ MASK,
        lambda: X.bmm(X[:1]),
        lambda: X[0].mm(X[0].float()),
        lambda: X[0].mm(X[0, :3]),
        lambda: torch.bmm(X, X, out=X.float()),
        lambda: torch.cdist([[1.0]], X),
    ],
)
def test_errors_keep_their_type_and_their_words(call):
    with pytest.raises((RuntimeError, IndexError, TypeError)) as want:
        call()
    for state in (switched_off, lambda: gt.patch(only=ALL)):
        with state(), pytest.raises(want.type) as got:
            call()
        assert got.type is want.type and str(got.value) == str(want.value)


def test_patches_nest_and_undo_in_any_order():
    first = gt.patch()
    try:
        with gt.patch():
            assert is_patched()
        assert is_patched()
        second = gt.patch()
    finally:
        first.undo()
    with second:
        first.undo()
        assert is_patched()
    assert not is_patched()


def test_a_lone_thread_restores_the_dispatcher_even_after_an_exception(tmp_path):
    script = """
        import pytest, torch, gokern.torch as gt
        from gokern.torch._patching.patch import OPERATORS
        from gokern.torch._patching.switches import KEYS

        def state():
            tables = [torch._C._dispatch_dump(f"aten::{name}") for name, _ in KEYS]
            return tables, torch._VF.cdist, torch.compiler.config.cache_key_tag

        before = state()
        with pytest.raises(KeyError), gt.patch(cuda=True, only=OPERATORS):
            assert state() != before
            raise KeyError
        assert state() == before
    """
    run_quietly(script, cwd=tmp_path)


def test_patching_and_undoing_are_safe_beside_calls_in_other_threads(tmp_path):
    script = """
        import threading, torch, gokern.torch as gt
        from gokern.torch._patching.patch import OPERATORS

        x, done, calls = torch.arange(200.0).view(50, 4), threading.Event(), []
        y = x[:9]
        want = torch.pdist(x), x @ x.T, x[x > 9], x.count_nonzero(1), torch.cdist(y, y)

        def call():
            while not done.is_set():
                with torch.inference_mode():  # in which torch.ops reaches the kernel directly
                    product = torch.ops.aten.mm(x, x.T)
                got = torch.pdist(x), product, x[x > 9], x.count_nonzero(1), torch.cdist(y, y)
                calls.append(all(map(torch.allclose, got, want)))

        threads = [threading.Thread(target=call) for _ in range(2)]
        for thread in threads:
            thread.start()
        decorated = gt.patch()(lambda: None)
        while len(calls) < 300 and all(thread.is_alive() for thread in threads):
            decorated()
            gt.patch(only=OPERATORS).undo()
        done.set()
        assert all(calls)
    """
    run_quietly(script, cwd=tmp_path)


def test_a_decorated_call_registers_nothing_after_the_first(monkeypatch):
    decorated = gt.patch()(is_patched)
    decorated()
    monkeypatch.delattr(switches.Hold, "_register")
    assert decorated()


def test_it_covers_other_threads():
    seen = []
    with gt.patch():
        thread = threading.Thread(target=lambda: seen.append(is_patched()))
        thread.start()
        thread.join()
    assert seen == [True]


def in_a_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def test_another_thread_or_task_may_undo_it():
    async def start():
        return gt.patch()

    for patched in in_a_thread(gt.patch), asyncio.run(start()):
        patched.undo()
    assert not is_patched()


def test_every_thread_compiles_into_another_cache():
    def tag():
        return torch.compiler.config.cache_key_tag

    plain = tag()
    with gt.patch():
        assert in_a_thread(tag) == tag() != plain


def test_large_products_go_back_unless_pytorch_would_get_them_wrong(request):
    request.addfinalizer(lambda: cpu.set_product_limits(thresholds.CPU_PRODUCT_LIMITS))
    cpu.set_product_limits({X.dtype: 16**3})
    a, want = X.clone(), X @ X
    with gt.patch(only="matmul") as patched:
        assert_close([X @ X, torch.bmm(X, X, out=torch.empty(0).double())], [want, want])
        assert patched.report()["matmul"] == (0, 2)
        assert_close([X[:, 1:] @ X, torch.bmm(a, a, out=a)], [want[:, 1:], want])
        assert patched.report()["matmul"] == (2, 2)


def test_cudas_limits_follow_tf32_and_not_the_cpu(monkeypatch):
    limit = thresholds.cuda_product_limit
    monkeypatch.setitem(thresholds.CPU_PRODUCT_LIMITS, torch.bfloat16, 2)
    assert limit(torch.bfloat16, True) == limit(torch.float32, True) > 4**3
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        assert limit(torch.float32, True) == 1 < limit(torch.float64, True)
    finally:
        matmul.fp32_precision = before


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("shape", [(4, 5, 6), (1, 4, 4)])
def test_indexing_gives_pytorchs_strides(shape, order):
    x = torch.ones(shape).permute(order)
    indices = [(*[slice(None)] * i, torch.arange(n) != 1) for i, n in enumerate(x.shape)]

    def steps(result):
        return [step for step, n in zip(result.stride(), result.shape, strict=True) if n > 1]

    want = [steps(x[index]) for index in indices]
    with gt.patch(only="index"):
        assert [steps(x[index]) for index in indices] == want


def test_functionalize_works_under_it():
    def loss(x):
        return torch.cdist(x, x + 1).sum()

    x = X[0, :5, :3]
    want = loss(x), torch.func.grad(loss)(x)
    with gt.patch():
        pure = torch.func.functionalize(loss)
        assert_close((pure(x), torch.func.grad(pure)(x)), want)
