"""The libraries' ABI against the committed baseline."""

import re
import shutil
import sys

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, main

SCRIPT = (sys.executable, SOURCE_ROOT / "scripts/abi.py")


@case()
def it_equals_the_baseline():
    Process(*SCRIPT, BUILD_ROOT).finish()


@case()
def a_changed_flag_is_noticed():
    headers = shutil.copytree(SOURCE_ROOT / "api/include", SCRATCH / "include")
    header = headers / "weft/request.h"
    header.write_text(header.read_text().replace("WEFT_OP_SYNC = 1 << 0", "WEFT_OP_SYNC = 1 << 9"))
    assert "WEFT_OP_SYNC" in Process(*SCRIPT, BUILD_ROOT, "--headers", headers).finish(1).stdout


@case()
def a_lost_function_is_a_break():
    build = SCRATCH / "build"
    (build / "api").mkdir(parents=True)
    for folder in ("hccl", "stream"):
        (build / "api" / folder).symlink_to(BUILD_ROOT / "api" / folder)
    (build / "api/libweft.so").symlink_to(BUILD_ROOT / "api/hccl/libhccd.so")
    process = Process(*SCRIPT, build).finish(1)
    assert "weft_engine_open" in process.stdout and "breaks programs" in process.stderr


def padded_headers(headers):
    paths = sorted(headers.rglob("*.h"))
    source = SCRATCH / "all_headers.c"
    source.write_text("".join(f'#include "{path}"\n' for path in paths))
    options = ("-fsyntax-only", "-Wpadded", "-DGDS_COMMS_NO_MPI", f"-I{headers}")
    warnings = Process("cc", *options, source).finish().stderr
    return set(re.findall(r"(\w+\.h):.*\[-Wpadded\]", warnings))


@case()
def no_public_struct_has_padding():
    """A later field could fall into it, and the struct's size would not tell that it is there."""
    # The layouts of that header are HCCL's, and carry no size.
    assert padded_headers(SOURCE_ROOT / "api/include") <= {"hccl_types.h"}


@case()
def padding_is_noticed():
    headers = shutil.copytree(SOURCE_ROOT / "api/include", SCRATCH / "padded")
    header = headers / "weft/engine.h"
    header.write_text(header.read_text().replace("uint32_t reserved;", ""))
    assert "engine.h" in padded_headers(headers)


main()
