"""What mypy makes of a user's program."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import fastreg

PROGRAM = """
import numpy as np
import fastreg
from fastreg.sklearn import PiecewiseRegression

x = y = np.arange(9.0)
fit, descent = fastreg.ols(x, y, cov="HC3", method="qr"), fastreg.gradient_descent(x, y)
results = fit.coef, fit.r2, fit.conf_int(), fit.anova(), descent.rss, descent.predict(x)
for result in (*results, fastreg.rolling(x, y, 4).coef, PiecewiseRegression().fit_.knots):
    pass
fastreg.ols(x, y, cov=fastreg.Cluster(x, y)).test("x1").pvalue
fastreg.polynomial(x, y, 2, cov=fastreg.HAC(3)).compare(fastreg.Accumulator().fit(cov="known"))
fastreg.ols(x, y, cov="HC9")  # wrong
fastreg.Accumulator().fit(cov="HC1")  # wrong
fit.to_frame("excel")  # wrong
fastreg.ols(x, y, missing="ignore")  # wrong
fastreg.Accumulator().fit(method="svd")  # wrong
fastreg.polynomial(x, y, "best")  # wrong
fastreg.rolling(x, y, 4).to_frame("excel")  # wrong
fit.interval(x, "tolerance")  # wrong
descent.conf_int()  # wrong
descent.stderr  # wrong
text: str = fit.r2  # wrong
text = fit.aic  # wrong
text = descent.sigma  # wrong
text = fastreg.polyfit(x, y, 2)  # wrong
text = fastreg.lstsq(x, y)[0]  # wrong
text = fastreg.piecewise(x, y, n_knots=1).slopes  # wrong
"""


def test_mistakes_are_rejected_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    binaries = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(fastreg.__file__).parent, tmp_path / "fastreg", ignore=binaries)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    rejected = set(map(int, re.findall(r"^program.py:(\d+): error", report, re.M)))
    wrong = {i for i, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert rejected == wrong, report
