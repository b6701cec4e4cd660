"""Makes Wine's clock tick as Windows's does. Dask waits for it to give one time five times over."""

import math
import time

_precise = time.time
time.time = lambda: math.floor(_precise() * 64) / 64
