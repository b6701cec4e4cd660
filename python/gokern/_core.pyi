# A result belongs to the library of the inputs (NumPy, PyTorch, CuPy or Dask): hence Any.

from collections.abc import Callable
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from gokern._types import Library, Neighborhoods, Neighbors, Shape

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

class _Info(TypedDict):
    version: str
    isa: str
    supported_isas: list[str]
    threads: int
    cuda: str

_Input: TypeAlias = ArrayLike | _SupportsDLPack
_Metric: TypeAlias = str | Callable[..., float]

DTYPE_CODES: dict[str, int]

# By function and parameter: "numbers", "tested", "copied", "mask", "optional numbers" or "out"
# for an array, and another word for anything else.
ROLES: dict[str, dict[str, str]]

# A capsule that holds the C function of PyTensor's back ends.
multiply: object

def count_nonzero(
    a: _Input,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None = None,
    *,
    keepdims: bool = False,
) -> Any: ...
def nonzero(
    a: _Input, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> tuple[Any, ...]: ...
def argwhere(
    a: _Input, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> Any: ...
def flatnonzero(
    a: _Input, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> Any: ...
def boolean_mask(
    a: _Input,
    mask: _Input,
    axis: SupportsIndex = 0,
    *,
    size: SupportsIndex | None = None,
    fill_value: object = 0,
    out: _Input | None = None,
) -> Any: ...
def boolean_scatter(
    values: _Input,
    mask: _Input,
    axis: SupportsIndex = 0,
    *,
    fill_value: object = 0,
    out: _Input | None = None,
) -> Any: ...
def cdist(
    XA: _Input,
    XB: _Input,
    metric: _Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    out: _Input | None = None,
    w: _Input | None = None,
    V: _Input | None = None,
    VI: _Input | None = None,
    packed: bool = False,
    **keywords: Any,
) -> Any: ...
def pdist(
    X: _Input,
    metric: _Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    out: _Input | None = None,
    w: _Input | None = None,
    V: _Input | None = None,
    VI: _Input | None = None,
    packed: bool = False,
    **keywords: object,
) -> Any: ...
def nearest(
    queries: _Input | None,
    points: _Input,
    k: SupportsIndex = 1,
    metric: _Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    radius: SupportsFloat | None = None,
    packed: bool = False,
) -> Neighbors[Any]: ...
def within(
    queries: _Input | None,
    points: _Input,
    radius: _Input,
    metric: _Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
) -> Neighborhoods[Any]: ...
def count_within(
    queries: _Input | None,
    points: _Input,
    radius: _Input,
    metric: _Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
) -> Any: ...
def index(
    points: _Input,
    metric: str = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
) -> Any: ...
def index_points(index: _Input) -> Any: ...
def index_nearest(
    queries: _Input | None,
    index: _Input,
    k: SupportsIndex = 1,
    *,
    radius: SupportsFloat | None = None,
) -> Neighbors[Any]: ...
def index_within(queries: _Input | None, index: _Input, radius: _Input) -> Neighborhoods[Any]: ...
def index_count_within(queries: _Input | None, index: _Input, radius: _Input) -> Any: ...
def batched_matmul(
    a: _Input,
    b: _Input,
    *,
    dtype: object = None,
    out: _Input | None = None,
    add: _Input | None = None,
) -> Any: ...
def set_num_threads(n: SupportsIndex) -> None: ...
def get_num_threads() -> int: ...
def describe_metric(
    metric: str, p: SupportsFloat | None = None
) -> tuple[str, float | None, bool, float, float, bool]: ...
def version() -> str: ...
def info() -> _Info: ...
def run(name: str, library: Library | None, /, *args: Any, **kwargs: Any) -> Any: ...
def plan(name: str, library: Library | None, /, *args: Any, **kwargs: Any) -> Shape: ...
