# The operations themselves are declared in gokern._operations.

from collections.abc import Callable
from typing import Any, BinaryIO, SupportsFloat, SupportsIndex, TypedDict

from gokern._types import Arguments, Array, Library, Shape

class _Info(TypedDict):
    version: str
    isa: str
    supported_isas: list[str]
    threads: int
    cuda: str

DTYPE_CODES: dict[str, int]

# A capsule that holds the C function of PyTensor's back ends.
multiply: object

def set_num_threads(n: SupportsIndex) -> None: ...
def get_num_threads() -> int: ...
def describe_metric(
    metric: str, p: SupportsFloat | None = None
) -> tuple[str, float | None, bool, float, float, bool, int]: ...
def map_file(file: BinaryIO, size: int, /) -> Array: ...
def version() -> str: ...
def info() -> _Info: ...
def run(name: str, library: Library | None, /, *args: Any, **kwargs: Any) -> Any: ...
def plan(name: str, library: Library | None, /, *args: Any, **kwargs: Any) -> Shape: ...
def declare(
    name: str,
    shown: str,
    doc: str,
    parameters: tuple[tuple[str, bool, object], ...],
    required: int,
    positional: int,
    keywords: bool,
    /,
) -> dict[str, str]: ...
def set_dispatch(dispatch: Callable[[str, Arguments], Any], condition_type: type, /) -> None: ...
