"""Every private name of PyTorch's that gokern.torch uses, but for native/throw.c's.

A name that has gone costs the feature that needs it. If there is a slower way to the same
result, a warning says so; otherwise the feature raises when it is used.
"""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import torch
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling
from torch.jit import is_tracing
from torch.overrides import has_torch_function_unary

Function = TypeVar("Function", bound=Callable[..., Any])


def _find(path: str) -> Any:
    """Return what `path` names inside torch, or None."""
    return functools.reduce(lambda found, name: getattr(found, name, None), path.split("."), torch)


def _lack_of(path: str) -> str:
    return f"torch.{path}, which PyTorch {torch.__version__} lacks"


def _wanted(path: str, consequence: str) -> Any:
    found = _find(path)
    if found is None:
        message = f"gokern.torch wants {_lack_of(path)}, so {consequence}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return found


def _needed(path: str, feature: str) -> Any:
    def refuse(*args: Any) -> NoReturn:
        raise RuntimeError(f"gokern.torch: {feature} needs {_lack_of(path)}")

    return _find(path) or refuse


# ---- What is watching a call ----

_SLOWER = "every call goes through the dispatcher, which is slower"


def _always() -> bool:
    return True


in_dispatch_mode = _wanted("_C._len_torch_dispatch_stack", _SLOWER) or _always
is_transforming = _wanted("_C._are_functorch_transforms_active", _SLOWER) or _always
_knows_level = _wanted("autograd.forward_ad._current_level", _SLOWER) is not None
_knows_profiler = (
    _wanted("autograd.profiler._is_profiler_enabled", "the profiler misses eager calls") is not None
)


def in_forward_mode() -> bool:
    return not _knows_level or bool(forward_ad._current_level >= 0)


def is_watched() -> bool:
    """Whether more than reverse-mode autograd must see a call. The compiler cannot follow it."""
    return bool(
        in_dispatch_mode()
        or is_transforming()
        or has_torch_function_unary(None)  # true under any function mode
        or is_tracing()
        or (_knows_profiler and profiler._is_profiler_enabled)
        or not _knows_level
        or forward_ad._current_level >= 0
    )


_layers = _wanted("_C._functorch.get_interpreter_stack", "functionalize may fail")
_functionalize = _wanted("_C._functorch.TransformType.Functionalize", "functionalize may fail")


def is_functionalizing() -> bool:
    """Whether torch.func.functionalize is active."""
    layers = _layers() if _layers else None
    return any(layer.key() == _functionalize for layer in layers or ())


# The tensors that stand in for plain ones while a model is compiled or exported.
STAND_IN_TYPES = tuple(
    found
    for path in ("fake_tensor.FakeTensor", "functional_tensor.FunctionalTensor")
    if (found := _wanted(f"_subclasses.{path}", "compiled code runs PyTorch's operators"))
)


def teach_flop_counters(operator: Any, formula: Callable[..., int]) -> None:
    """Give every active FlopCounterMode a formula, which takes the operator's arguments.

    Registering it beforehand would import Triton, or log that it is missing.
    """
    if "torch.utils.flop_counter" not in sys.modules:
        return
    modes = _wanted("utils._python_dispatch._get_current_dispatch_mode_stack", "FLOPs go uncounted")
    for mode in modes() if modes else ():
        formulas = getattr(getattr(mode, "counter", None), "flop_registry", {})
        formulas.setdefault(operator.overloadpacket, lambda *args, out_val: formula(out_val, *args))


# ---- Derivatives ----

below_autograd = _needed("_C._AutoDispatchBelowAutograd", "a compiled or transformed call")
set_forward_mode = _needed("autograd.forward_ad._set_fwd_grad_enabled", "forward mode")

# Raises a RuntimeError unless a tensor is true, with no wait for its value. Export keeps it.
assert_async = _needed("_assert_async", "a decomposed boolean_scatter")

# ---- The compiler ----


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Keep the compiler out of a function that is called after a graph break."""

    def call(*args: Any, **options: Any) -> Any:
        return kernel(*args, **options)

    try:
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(call.__code__, frames._FrameExecStrategy(skip, skip))
    except AttributeError:
        # This public way does the same, but imports the compiler, which takes seconds.
        disabled: Callable[..., Any] = torch.compiler.disable(kernel)
        return disabled
    return call


def constant_when_compiled(function: Function) -> Function:
    """Have the compiler call a function that it cannot trace, and keep the result.

    This is all that torch.compiler.assume_constant_result does, after importing the compiler.
    If the mark is ever ignored, the graph breaks there.
    """
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_exporting() -> bool:
    """Older compilers take ``torch.compiler.is_exporting()`` to be true in torch.compile too."""
    return bool(torch.compiler.is_exporting() and (not is_dynamo_compiling() or _dynamo_exports()))


@constant_when_compiled
def _dynamo_exports() -> bool:
    tracer = _find("_dynamo.symbolic_convert.InstructionTranslator.current_tx")
    return bool(torch.compiler.is_exporting() or not tracer or tracer().export)


# ---- torch.cdist ----

# Not torch.cdist, which leads back to gokern under patch().
native_cdist = _find("_VF.cdist") or torch.ops.aten.cdist.default


class CdistReplacement:
    """Has torch.cdist call `function`, in every thread, from `start` to `stop`.

    It looks up ``_VF.cdist`` on every call. That comes before the dispatcher, where tracers
    would already have recorded aten::cdist, and vmap would have broken it up.
    """

    _NAMES = ("_VF", "compiler.config._config", "jit._builtins._register_builtin")

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._names, settings, self._register = found = list(map(_find, self._NAMES))
        missing = [name for name, value in zip(self._NAMES, found, strict=True) if not value]
        self.lack = _lack_of(missing[0]) if missing else None
        self._tag: Any = settings["cache_key_tag"] if settings else None

    def prepare(self) -> str:
        """Do the slow part once, and return the argument of `start`."""
        self._register(self._function, "aten::cdist")  # what TorchScript compiles it to
        return f"{torch.compiler.config.cache_key_tag.removesuffix('+gokern')}+gokern"

    def start(self, cache_tag: str) -> None:
        self._names.cdist = self._function
        # Code that is compiled now differs, so it must not share the compiler's cache on disk.
        # The public way to set this tag covers one thread or task.
        self._forced_before, self._tag.env_value_force = self._tag.env_value_force, cache_tag

    def stop(self) -> None:
        self._tag.env_value_force = self._forced_before
        vars(self._names).pop("cdist", None)
