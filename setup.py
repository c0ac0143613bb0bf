"""Build the Cython modules. FASTREG_SANITIZE=1 adds AddressSanitizer, UBSan and bounds checks."""

import os
import runpy
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("src")
MSVC = sys.platform == "win32"
X86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
SANITIZE = os.environ.get("FASTREG_SANITIZE") == "1"
GENERATED = Path("build/sanitized" if SANITIZE else "build/cython")
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g"] if SANITIZE else []

# Contracting a·b + c into one operation would break the double-double arithmetic.
OPTIMISE = ["-O1", "-fno-wrapv"] if SANITIZE else ["-O3", "-g0"]
FLAGS = ["/fp:precise"] if MSVC else [*OPTIMISE, "-ffp-contract=off", "-fno-math-errno"]
FORCE_INLINE = "__forceinline" if MSVC else "inline __attribute__((always_inline))"
X86_VARIANTS = {
    "avx2": ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma"],
    "avx512": ["/arch:AVX512"] if MSVC else ["-mavx512dq", "-mavx512vl", "-mfma"],
}


def extension(path: Path) -> Extension:
    macros = [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")]
    if path.stem in ("baseline", *X86_VARIANTS):
        macros += [(f"FASTREG_{path.stem.upper()}", "1"), ("CYTHON_INLINE", FORCE_INLINE)]
    return Extension(
        ".".join(path.relative_to(SOURCE).with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[str(SOURCE), numpy.get_include()],
        depends=["src/simd.h"],
        define_macros=macros,
        extra_compile_args=FLAGS + X86_VARIANTS.get(path.stem, []) + SANITIZERS,
        extra_link_args=SANITIZERS,
    )


sources = [
    path for path in sorted(SOURCE.rglob("*.pyx")) if X86_64 or path.stem not in X86_VARIANTS
]
# cythonize does not follow relative cimports here, so any new .pxd makes all the older C stale.
last_edit = max(path.stat().st_mtime for path in SOURCE.rglob("*.pxd"))
for generated in GENERATED.rglob("*.c"):
    if generated.stat().st_mtime < last_edit:
        generated.unlink()
runpy.run_path(str(SOURCE / "write_include.py"), run_name="__main__")
setup(
    ext_modules=cythonize(
        [extension(path) for path in sources],
        build_dir=str(GENERATED),
        include_path=[str(SOURCE), "."],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count(), "force": SANITIZE}},
)
