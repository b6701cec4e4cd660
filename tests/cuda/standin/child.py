"""Running a script in a new process, which has a stand-in and a gokern of its own."""

import os
import subprocess
import sys
import textwrap

from standin.build import build

PRELUDE = """
import os, numpy as np, pytest, standin
cupy = standin.install({libraries!r}, blas={blas})
import gokern as gk
"""


def run(script, *, libraries=None, blas=True, first_path=None, **variables):
    prelude = PRELUDE.format(libraries=str(libraries or build()), blas=blas)
    path = os.pathsep.join(map(str, filter(None, [first_path, *sys.path])))
    return subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        env=os.environ | variables | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )


def succeed(script, **options):
    done = run(script, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
