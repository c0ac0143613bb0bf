"""Write the folder that `fastreg.get_include()` names: fastreg.h, and the .pxd that it comes from.

cython_api.pxd is the one place where the functions are declared. It keeps to comments, anonymous
enums and functions of plain C types, which need only new punctuation to be C.
"""

import re
import shutil
from pathlib import Path
from string import Template

SOURCE = Path(__file__).parent
PACKAGE = SOURCE.parent / "fastreg"
PXD = PACKAGE / "cython_api.pxd"

ENUM = re.compile(r"^cdef enum:\n((?: .*\n)+)", re.MULTILINE)
FUNCTION = re.compile(r"^cdef (\w+) (\w+)\(([^)]*?),?(\s*)\) noexcept nogil$", re.MULTILINE)
PARAMETER = re.compile(r"(const )?(\w+)(\*?) \w+")


def c_enum(enum: re.Match[str]) -> str:
    return "enum {\n" + re.sub(r"(\w+ = \d+)", r"FASTREG_\1,", enum[1]) + "};\n"


def c_declarations(pxd: str) -> str:
    code = FUNCTION.sub(r"FASTREG_SHARED \1 (*fastreg_\2)(\3\4) = NULL;", ENUM.sub(c_enum, pxd))
    return code.replace("#", "//").strip()


def c_load(function: re.Match[str]) -> str:
    """The call that finds a function, by its signature as Cython spells it."""
    result, name, parameters, _ = function.groups()
    types = ", ".join(
        " ".join(f"{base} {const} {star}".split())
        for const, base, star in PARAMETER.findall(parameters)
    )
    return f'        || fastreg_load(module, "{name}", "{result} ({types})", &fastreg_{name})'


def write_include() -> None:
    _, body = PXD.read_text("utf-8").split("\n\n", 1)  # the first paragraph is for Cython's users
    header = Template((SOURCE / "fastreg.h.in").read_text("utf-8")).substitute(
        declarations=c_declarations(body), loads="\n".join(map(c_load, FUNCTION.finditer(body)))
    )
    folder = PACKAGE / "include"
    (folder / "fastreg").mkdir(parents=True, exist_ok=True)
    # Without the byte-order mark, MSVC would read the comments in the system's code page.
    (folder / "fastreg.h").write_text(header, "utf-8-sig")
    shutil.copy(PXD, folder / "fastreg")
    (folder / "fastreg/__init__.pxd").touch()


if __name__ == "__main__":
    write_include()
