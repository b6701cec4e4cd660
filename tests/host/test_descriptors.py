"""gokern holds no descriptor between calls, so a program may close any and reuse its number."""

from processes import run_python, run_quietly
from systems import needs_second_runtime, needs_unix

pytestmark = needs_unix


def test_files_that_are_opened_after_closing_everything_stay_whole():
    run_quietly("""
        import os, tempfile
        import numpy as np, gokern as gk

        x = np.random.default_rng(0).random((3000, 64))
        want = gk.nearest(x, x, 3).indices
        os.closerange(3, 1024)  # as python-daemon does
        files = [tempfile.TemporaryFile(buffering=0) for _ in range(8)]
        for _ in range(10):
            assert np.array_equal(gk.nearest(x, x, 3).indices, want)
        assert all(file.read() == b"" and file.tell() == 0 for file in files)
    """)


def test_neither_the_runtimes_own_timers_nor_its_standard_streams_take_one():
    script = """
        import os, time
        import numpy as np, gokern as gk

        os.dup2(os.pipe()[0], 0)
        os.set_blocking(0, False)  # Go would have its poller watch this
        before = os.listdir("/dev/fd")
        deep = np.ones((1,) * 64)
        for _ in range(300):  # garbage, whose pages the scavenger frees between timed sleeps
            try:
                gk.boolean_mask(deep, deep, 1)
            except gk.MaskError:
                pass
        time.sleep(0.1)
        print("same" if os.listdir("/dev/fd") == before else "other")
    """
    output = run_python(script, GOKERN_GOMEMLIMIT="1", GOKERN_GODEBUG="scavtrace=1")
    assert "scav " in output and "same" in output


SHORT_OF_DESCRIPTORS = """
    import errno, os, resource
    import numpy as np, gokern

    DATA = np.ones(1 << 22, bool)

    def first_call(free):
        '''Whether it works with so many descriptors free. It must once there are more.'''
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        try:
            while True:
                taken.append(os.open("/", os.O_RDONLY))
        except OSError:
            pass
        for _ in range(free):
            os.close(taken.pop())
        try:
            return gokern.count_nonzero(DATA) == DATA.size
        except OSError as error:
            assert not isinstance(error, MemoryError)
            assert os.strerror(errno.EMFILE) in str(error), error
        for descriptor in taken:
            os.close(descriptor)
        assert gokern.count_nonzero(DATA) == DATA.size
        return False

    def in_a_child(free):
        if (child := os.fork()) == 0:
            os._exit(10 + first_call(free))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) - 10
"""


def test_a_first_call_needs_one_descriptor_for_a_moment():
    run_quietly(SHORT_OF_DESCRIPTORS, "assert [in_a_child(free) for free in range(3)] == [0, 1, 1]")


@needs_second_runtime
def test_a_forked_child_needs_two():
    check = "assert [in_a_child(free) for free in range(4)] == [0, 0, 1, 1]"
    run_quietly(SHORT_OF_DESCRIPTORS, "gokern.count_nonzero(DATA)", check)
