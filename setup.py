"""Build the Cython modules. FASTREG_SANITIZE=1 adds AddressSanitizer, UBSan and bounds checks."""

import os
import runpy
import sysconfig
from pathlib import Path
from typing import NamedTuple

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("src")
X86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
SANITIZE = os.environ.get("FASTREG_SANITIZE") == "1"
GENERATED = Path("build/sanitized" if SANITIZE else "build/cython")
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g"] if SANITIZE else []
OPTIMISE = ["-O1", "-fno-wrapv", *SANITIZERS] if SANITIZE else ["-O3", "-g0"]


class Dialect(NamedTuple):
    """How a family of compilers spells our options."""

    common: list[str]  # contracting a·b + c into one operation would break double-double arithmetic
    variants: dict[str, list[str]]
    force_inline: str

    def flags(self, module: str) -> list[str]:
        if module not in self.variants:
            return self.common
        macros = [f"-DFASTREG_{module.upper()}=1", f"-DCYTHON_INLINE={self.force_inline}"]
        return [*self.common, *self.variants[module], *macros]


GNU = Dialect(
    [*OPTIMISE, "-ffp-contract=off", "-fno-math-errno"],
    {"baseline": [], "avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512dq", "-mavx512vl", "-mfma"]},
    "inline __attribute__((always_inline))",
)
MSVC = Dialect(
    ["/fp:precise"],
    {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]},
    "__forceinline",
)


class BuildWithFlags(build_ext):
    """The compiler is known only once the build has begun."""

    def build_extension(self, ext: Extension) -> None:
        dialect = MSVC if self.compiler.compiler_type == "msvc" else GNU
        ext.extra_compile_args = dialect.flags(ext.name.rpartition(".")[2])
        super().build_extension(ext)


def extension(path: Path) -> Extension:
    return Extension(
        ".".join(path.relative_to(SOURCE).with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[str(SOURCE), numpy.get_include()],
        depends=["src/simd.h"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_link_args=SANITIZERS,
    )


def remove_stale_c() -> None:
    """cythonize does not follow relative cimports here, so a new .pxd makes all older C stale."""
    last_edit = max(path.stat().st_mtime for path in SOURCE.rglob("*.pxd"))
    for generated in GENERATED.rglob("*.c"):
        if generated.stat().st_mtime < last_edit:
            generated.unlink()


def cythonized() -> list[Extension]:
    sources = sorted(SOURCE.rglob("*.pyx"))
    return cythonize(
        [extension(path) for path in sources if X86_64 or not path.stem.startswith("avx")],
        build_dir=str(GENERATED),
        include_path=[str(SOURCE), "."],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    )


if __name__ == "__main__":
    remove_stale_c()
    runpy.run_path(str(SOURCE / "write_include.py"), run_name="__main__")
    setup(
        ext_modules=cythonized(),
        cmdclass={"build_ext": BuildWithFlags},
        options={"build_ext": {"parallel": os.cpu_count(), "force": SANITIZE}},
    )
