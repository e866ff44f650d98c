"""python -m benchmarks.detection [plants] [later] [labelled] [simulated] [peers] [ablation]

With no part named, it runs all but the ablation.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.detection.tables import Tables, one_thread

if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=one_thread) as workers:
        tables = Tables(workers)
        for part in sys.argv[1:] or ("plants", "later", "labelled", "simulated", "peers"):
            getattr(tables, part)()
