"""The line of totals that `./run test` and CI end with."""

import json
import sys

from harness import SCRATCH, SOURCE_ROOT, Process, case, main

SKIPPING = "1..2\nok 1 - a\nok 2 - b # SKIP no device\n"
# A test program's suites, result and output; the flags; the passed, failed and skipped cases.
SITUATIONS = {
    "cases": ("unit", "OK", "1..2\nok 1 - a\nok 2 - b\n# ok - group\n", [], (2, 0, 0)),
    "failed_case": ("unit", "ERROR", "1..2\nok 1\nnot ok 2\n", [], (1, 1, 0)),
    "crash": ("unit", "ERROR", "1..3\nok 1\n", [], (1, 1, 0)),
    "timeout": ("unit", "TIMEOUT", "", [], (0, 1, 0)),
    "not_tap": ("unit", "OK", "okay\n", [], (1, 0, 0)),
    "skip": ("unit", "OK", SKIPPING, [], (1, 0, 1)),
    "forbidden_skip": ("unit", "OK", SKIPPING, ["--forbid-skips"], (1, 1, 0)),
    "forbidden_whole_skip": ("unit", "SKIP", "", ["--forbid-skips"], (0, 1, 0)),
    "gpu_skip": ("unit+gpu", "OK", SKIPPING, ["--forbid-skips"], (1, 0, 1)),
    "gpu_whole_skip": ("gpu+unsanitized", "SKIP", "1..0 # SKIP\n", ["--forbid-skips"], (0, 0, 1)),
    "gpu_failure": ("gpu", "FAIL", SKIPPING + "not ok 3\n", ["--forbid-skips"], (1, 1, 1)),
    "other_failure": ("unit", "OK", "ok 1\n", ["--failed", "1"], (1, 1, 0)),
}


def assert_totals(arguments, passed, failed, skipped):
    process = Process(sys.executable, SOURCE_ROOT / "scripts/count_tests.py", *arguments)
    last_line = process.finish(1 if failed else 0).stdout.splitlines()[-1]
    assert last_line == f"{passed} passed, {failed} failed, {skipped} skipped"


@case(SITUATIONS)
def totals(situation):
    suites, result, stdout, flags, expected = SITUATIONS[situation]
    log = SCRATCH / "testlog.json"
    log.write_text(json.dumps({"name": f"weft:{suites} / gpu", "result": result, "stdout": stdout}))
    assert_totals([*flags, log], *expected)


@case()
def missing_log_is_a_failure():
    assert_totals([SCRATCH / "absent.json"], 0, 1, 0)


main()
