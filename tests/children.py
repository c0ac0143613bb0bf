"""Scripts that need a process of their own."""

import os
import subprocess
import sys
import textwrap

LONG_CALLS = [
    "ols(endless, endless)",
    "ols(np.broadcast_to(x[:3000, None], (3000, 3000)), x[:3000], method='qr')",
    "ols(x, y, cov=fastreg.HAC(200_000))",
    "ols(x, y, cov=fastreg.Cluster(np.arange(len(x)) % 999))",
    "polynomial(x, y, 1500)",
    "orthogonal(x, y, 900)",
    "piecewise(x, y, n_knots='auto', max_knots=64)",
    "piecewise(x[:10_000], y[:10_000], n_knots=64, jumps=True)",
    "gradient_descent(x[:9], y[:9], max_iter=10**12, tol=0)",
    "gradient_descent(x, y, max_iter=10**9, tol=0, precompute=False)",
    "stacked(np.broadcast_to(x[:, None], (10**5, len(x), 1)), np.broadcast_to(y, (10**5, len(x))))",
    "rolling(rng.random((50_000, 150)), y[:50_000], 400)",
    "grouped(*[endless[: 10**8]] * 2, np.broadcast_to(np.array('key', 'S9999'), 10**8))",
    "Accumulator().update(endless, endless)",
    "rolling(rng.random((50_000, 150)), y[:50_000], None, halflife=400)",
    "ols(x, y, absorb=[np.arange(len(x)) // 9, rng.integers(0, 4000, len(x))])",
    "ridge(rng.random((3000, 6000)), y[:3000])",
    "ridge(rng.random((len(y), 60)), y, np.geomspace(1, 9, 5000))",
    "nnls(A := rng.random((1500, 1500)), A @ x[:1500])",
    "ols(endless, endless, bounds=(0, 1))",
    "spline(x, y, n_knots='auto', max_knots=2000, degree=9)",
    "piecewise(x[:20_000], y[:20_000], n_knots=20, covariates=y[-20_000:])",
    "piecewise(x, y, n_knots=3).break_test(x, y)",
]


def run(script, **environment):
    prelude = "import os, signal, time, numpy as np, fastreg\nrng = np.random.default_rng(0)\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=200, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def interrupt(call):
    """Send Ctrl-C into a call. Return the slope of a later fit, 2, and the seconds to stop."""
    output = run(f"""
        x, y = rng.random((2, 300_000))
        endless, start = np.broadcast_to(1.0, 10**13), time.time()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        try:
            while True:
                fastreg.{call}
        except KeyboardInterrupt:
            print(time.time() - start - 0.4, fastreg.ols(x, 2 * x).coef[1])
    """)
    delay, slope = map(float, output.split())
    return slope, delay
