"""Count the cases in meson's JSON test logs, and print "N passed, N failed, N skipped"."""

import argparse
import collections
import json
import re
import sys
from pathlib import Path
from typing import Any

TAP_CASE = re.compile(r"^(ok|not ok)\b(.*)$", re.MULTILINE)
TAP_SKIP = re.compile(r"#\s*skip", re.IGNORECASE)
PROGRAM_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}
SUITE_THAT_MAY_SKIP = "gpu"


def case_outcome(verdict: str, description: str) -> str:
    if verdict != "ok":
        return "failed"
    return "skipped" if TAP_SKIP.search(description) else "passed"


def outcomes(program: dict[str, Any]) -> list[str]:
    """One for each TAP case, and a failure for a crash or timeout that no case accounts for."""
    whole = PROGRAM_OUTCOMES.get(program["result"], "failed")
    cases = [case_outcome(*case) for case in TAP_CASE.findall(program["stdout"] or "")]
    if not cases or (whole == "failed" and "failed" not in cases):
        cases.append(whole)
    return cases


def suites(program: dict[str, Any]) -> list[str]:
    """Meson names a program "project:suite+suite / test"."""
    prefix, _, _ = program["name"].rpartition(" / ")
    return re.split("[:+]", prefix)


def count_log(log: Path, forbid_skips: bool) -> collections.Counter[str]:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    if not lines:
        print(f"no test ran: {log} is missing or empty")
        return collections.Counter(failed=1)
    counts: collections.Counter[str] = collections.Counter()
    for program in map(json.loads, lines):
        found = outcomes(program)
        if forbid_skips and "skipped" in found and SUITE_THAT_MAY_SKIP not in suites(program):
            print(f"a skip counts as a failure: {program['name']}")
            found = ["failed" if outcome == "skipped" else outcome for outcome in found]
        counts.update(found)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument(
        "--forbid-skips",
        action="store_true",
        help=f"count a skip as a failure, except in the suite '{SUITE_THAT_MAY_SKIP}'",
    )
    parser.add_argument("--failed", type=int, default=0, help="failures that no log records")
    args = parser.parse_args()
    counts = collections.Counter(failed=args.failed)
    for log in args.logs:
        counts.update(count_log(log, args.forbid_skips))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
