"""What can be held of the kernels' speed without a GPU, from their PTX and their machine code."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import sass

ARCHITECTURES = ["sm_61", "sm_90", "sm_120"]

# A multiprocessor has 65536 registers for blocks of 256 threads. The first pattern that fits holds.
MOST_REGISTERS = {
    "(wide|search|refine|product_tiles).*(64|128)$": 255,
    "wide|search|refine|product_tiles|gradient": 128,
    "": 85,
}


@pytest.fixture(scope="module", autouse=True)
def assembled():
    """Use every core for the tools. The tests then read what they said."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for architecture in ARCHITECTURES:
            for name in sass.MODULES:
                pool.submit(sass.kernel, name, architecture)


def each_kernel(pattern=""):
    return pytest.mark.parametrize("name", list(filter(re.compile(pattern).search, sass.MODULES)))


@each_kernel()
def test_a_module_is_small_and_assembles_without_local_memory(name):
    assert len(sass.ptx(name)) <= 100_000
    for architecture in ARCHITECTURES:
        assert sass.kernel(name, architecture).local_bytes == 0, architecture


def test_all_modules_add_little_to_the_library():
    assert sum(path.stat().st_size for path in sass.MODULES.values()) < 1_000_000


@each_kernel()
def test_few_registers_and_no_indirect_branch_or_spinning_atomic(name):
    kernel = sass.kernel(name)
    assert kernel.registers <= next(n for p, n in MOST_REGISTERS.items() if re.search(p, name))
    assert sass.count(kernel.code, "EXIT") > 0, "the listing was not understood"
    assert sass.count(kernel.code, ("BRX", "JMX", "ATOMS.CAST")) == 0


@each_kernel("wide|search|product_tiles_(float|complex)")
def test_the_loop_of_a_tile_is_three_quarters_arithmetic(name):
    loop = sass.kernel(name).tile_loop()
    assert sass.arithmetic(loop) >= 0.75 * len(loop)


# A warp's share of a tile of bytes is only two loads.
@each_kernel("^(copy|count|mark_(?!1$)|transfer|rank|refine|pack|sum|cdist|search|gradient)")
def test_a_loop_that_streams_has_four_loads_in_flight(name):
    assert sass.loads_in_flight(sass.kernel(name).code) >= 4


@each_kernel("^(count_rows|count_columns|mark|refine|copy_16|transfer_.*_16)")
def test_contiguous_data_is_read_16_bytes_at_a_time(name):
    assert sass.count(sass.kernel(name).code, "LDG.E.128") >= 2
