"""Print a weft-testpmd's 8-byte latency and rate as the "name value unit" lines of `compare`."""

import json
import os
import subprocess
import sys
from typing import Any


def run(testpmd: str, mode: str) -> Any:
    # The CPUs on which the probe and the other entries run.
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = [testpmd, "-l", cpus, "--pair", "--forward-mode", mode, "--txpkts", "8"]
    command += ["--duration", "0.4", "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    (testpmd,) = sys.argv[1:]
    print(f"latency_8B {run(testpmd, 'pingpong')['latency_ns']['mean']:.2f} ns")
    print(f"rate_8B {run(testpmd, 'txonly')['messages_per_second'] / 1e6:.2f} Mmsg/s")


if __name__ == "__main__":
    main()
