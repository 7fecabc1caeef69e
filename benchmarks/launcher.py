"""Runs Python with the given arguments, and prints its seconds and its peak memory as JSON.

A child's peak memory starts from its parent's, so the parent must be a small process like this one.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
    wall, peak_kib = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps({"wall": round(wall, 2), "peak_gb": round(peak_kib * 1024 / 1e9, 2)}))
