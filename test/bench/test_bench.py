"""That `./run bench` builds, and how `compare` judges. Nothing here is timed."""

import json
import sys

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, main

# Optimizing would take most of the time, and find nothing more.
BUILD = """
cd "$1"
source scripts/bench_build.sh
cc() { command cc "$@" -O0 -fno-lto -Werror=implicit-function-declaration; }
build_program "$3/floor" test/bench/floor.c
build_on_weft "$3" -Iapi/include -L"$2/api" -L"$2/api/hccl" -lweft
if pkg-config --exists ompi-c; then build_on_mpi "$3" $(pkg-config --cflags --libs ompi-c); fi
"""
ENTRIES = ("own=echo row 6 ns", "low=echo row 4 ns", "high=echo row 8 ns", "mute=true")
VERDICTS = {
    "own:row / high:row low:row <= 1": "MISSED own:row / low:row = 1.5, target <= 1",
    "own:row / low:row high:row <= 1.5": "met own:row / low:row = 1.5, target <= 1.5",
    "own:row / low:row high:row >= 1": "MISSED own:row / high:row = 0.75, target >= 1",
    "own:row / low:row >= 1": "met own:row / low:row = 1.5, target >= 1",
    "own:row >= 7": "MISSED own:row = 6, target >= 7",
    "own:row / low:row mute:row >= 1": "not measured own:row / low:row mute:row >= 1",
    "mute:row <= 1": "not measured mute:row <= 1",
}


def compare(*arguments):
    command = (sys.executable, SOURCE_ROOT / "test/bench/compare", "--no-probe", "--rounds", 1)
    return Process(*command, *arguments, *ENTRIES).finish().stdout


@case()
def the_scripts_compile_lines_work():
    Process("bash", "-euc", BUILD, "bash", SOURCE_ROOT, BUILD_ROOT, SCRATCH).finish()


@case(VERDICTS)
def judges(target):
    assert compare("--target", target).splitlines()[-1].split() == VERDICTS[target].split()


@case()
def saves_medians_and_verdicts():
    path = SCRATCH / "results.json"
    compare("--json", path, "--target", "own:row / low:row high:row <= 2")
    (saved,) = json.loads(path.read_text()).values()
    assert saved["medians"]["high"] == {"row (ns)": 8}
    (verdict,) = saved["verdicts"]
    assert (verdict["divisor"], verdict["value"], verdict["is_met"]) == ("low:row", 1.5, True)


main()
