"""Fit five families beside scipy.stats, on the same free parameters.

    python scripts/benchmark_fit.py [SIZE ...]

Each fit runs in a process of its own, so nothing derived is reused. Times are CPU seconds after the
imports, and include reading the model, deriving the estimator and the information, and the checks.
Exits with 1 if symstat's log-likelihood is ever the lower.
"""

import argparse
import gc
import multiprocessing
import os
import pkgutil
import resource
import sys
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scipy import stats

import symstat

# Our model; SciPy's family; its true and its fixed arguments; and its arguments from our estimates.
FAMILIES = {
    "gamma(a, b)": ("gamma", (2.5, 0, 3), {"floc": 0}, lambda a, b: (a, 0, 1 / b)),
    "weibull(a, b)": ("weibull_min", (1.7, 0, 3), {"floc": 0}, lambda a, b: (a, 0, b)),
    "beta(a, b)": ("beta", (2, 5, 0, 1), {"floc": 0, "fscale": 1}, lambda a, b: (a, b, 0, 1)),
    "logistic(a, b)": ("logistic", (10, 2), {}, lambda a, b: (a, b)),
    "lomax(a, b)": ("lomax", (3, 0, 2), {"floc": 0}, lambda a, b: (a, 0, b)),
}
BLOCK = 10**5
# Sums of millions of terms differ by rounding alone.
ROUNDING = 1e-12


def measure_fit(model, size, use_symstat):
    """Return CPU seconds, peak megabytes, and SciPy's log-likelihood at the estimate."""
    name, truth, fixed, arguments = FAMILIES[model]
    distribution, generator = getattr(stats, name), np.random.default_rng(0)
    data = np.empty(size)
    blocks = np.array_split(data, max(1, size // BLOCK))
    for block in blocks:
        block[:] = distribution.rvs(*truth, size=len(block), random_state=generator)
    for module in ("symstat.api.model", "symstat.api.commands.fit"):
        pkgutil.resolve_name(module)
    # The imports leave a full collection due, which would be charged to the fit.
    gc.collect()
    start = time.process_time()
    if use_symstat:
        results = symstat.model(model, timeout=3600).fit(data).results
        fitted = arguments(*(results[f"estimate[{p}]"].number for p in "ab"))
    else:
        fitted = distribution.fit(data, **fixed)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, megabytes, sum(distribution.logpdf(block, *fitted).sum() for block in blocks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=float, default=[1e3, 1e6, 1e7])
    print(
        "| model | values | symstat, s | SciPy, s | symstat, MB | SciPy, MB | our ℓ less SciPy's |"
    )
    print("| --- |" + " ---: |" * 6)
    lower = False
    for size in map(int, parser.parse_args().sizes):
        for model in FAMILIES:
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                symstat_timing, scipy_timing = (
                    pool.apply(measure_fit, (model, size, use_symstat))
                    for use_symstat in (True, False)
                )
            gain = symstat_timing[2] - scipy_timing[2]
            lower |= gain < -ROUNDING * abs(scipy_timing[2])
            cells = (
                f"{symstat_timing[0]:.2f} | {scipy_timing[0]:.2f} | {symstat_timing[1]:.0f} "
                f"| {scipy_timing[1]:.0f} | {gain:.1e}"
            )
            print(f"| `{model}` | {size:,} | {cells} |", flush=True)
    return int(lower)


if __name__ == "__main__":
    sys.exit(main())
