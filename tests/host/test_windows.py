"""On Windows, a starting Go runtime would change the whole process. Here it does not."""

from processes import run_quietly
from systems import only_on

pytestmark = only_on("windows", "needs Windows")

PRELUDE = """
    import ctypes, time
    from ctypes import byref, c_int, c_size_t, c_ulong, c_void_p
    import numpy as np, gokern as gk

    kernel, ntdll = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
    PROCESS = c_void_p(-1)
"""


def test_the_settings_of_the_process_stay():
    script = """
        def settings():
            reporting, no_boost = c_ulong(), c_int()
            kernel.WerGetFlags(PROCESS, byref(reporting))
            kernel.GetProcessPriorityBoost(PROCESS, byref(no_boost))
            bits = ctypes.c_ubyte.from_address(ntdll.RtlGetCurrentPeb() + 3)  # long paths are one
            return kernel.GetErrorMode(), reporting.value, no_boost.value, bits.value

        ntdll.RtlGetCurrentPeb.restype = c_void_p
        kernel.SetErrorMode(0)
        before = settings()
        assert gk.count_nonzero([1]) == 1
        assert settings() == before, (before, settings())
    """
    run_quietly(PRELUDE, script)


def test_the_workers_take_a_share():
    script = """
        gk.set_num_threads(2)
        x = np.ones((200, 200))
        while (others := time.process_time() - time.thread_time()) < 0.5:
            time.sleep(0.002)  # so that they must be woken
            gk.batched_matmul(x, x)
        assert others > time.thread_time() / 20
    """
    run_quietly(PRELUDE, script, OPENBLAS_NUM_THREADS="1")


def test_a_fault_is_an_exception_in_a_kernel_and_the_hosts_own_elsewhere():
    script = """
        kernel.VirtualAlloc.restype = c_void_p
        address = kernel.VirtualAlloc(None, c_size_t(1 << 24), 0x2000, 1)  # reserved, no access
        gone = np.frombuffer((ctypes.c_char * (1 << 24)).from_address(address), np.uint8)
        foreign = []
        for call in [
            lambda: gk.count_nonzero(gone[:8]),
            lambda: gk.count_nonzero(gone),
            lambda: ctypes.string_at(address, 8),
        ]:
            try:
                call()
            except OSError as error:
                foreign.append("access violation" in str(error))  # ctypes's words
        assert foreign == [False, False, True]
        assert gk.count_nonzero(np.ones(1 << 22)) == 1 << 22
    """
    run_quietly(PRELUDE, script)


def test_the_floating_point_mode_changes_no_bit():
    script = """
        x = np.full((32, 96, 96), 1e-22, np.float32)
        control, DENORMALS, FLUSH = ctypes.CDLL("ucrtbase")._controlfp, 0x3000000, 0x1000000
        control(FLUSH, DENORMALS)
        gk.set_num_threads(4)
        product = gk.batched_matmul(x, x)
        assert control(0, 0) & DENORMALS == FLUSH
        control(0, DENORMALS)
        assert product.min() > 0 and np.array_equal(product, gk.batched_matmul(x, x))
    """
    run_quietly(PRELUDE, script)
