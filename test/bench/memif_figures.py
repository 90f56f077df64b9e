"""Print what weft-testpmd or dpdk-testpmd does over memif, as the lines of `compare`.

usage: memif_figures.py weft WEFT_TESTPMD | dpdk [DEVICE_ARGUMENT_TO_DROP]...

The two ends' config files are BENCH_CONFIG_0 and BENCH_CONFIG_1, and their EAL options BENCH_EAL_0
and BENCH_EAL_1.
"""

import json
import os
import re
import subprocess
import sys
import time
from typing import Any

SECONDS = 0.3
CPUS = sorted(os.sched_getaffinity(0))[:2]


def run_weft(testpmd: str, mode: str) -> Any:
    def command(rank: int) -> list[str]:
        return [testpmd, "-l", str(CPUS[rank]), "--config", os.environ[f"BENCH_CONFIG_{rank}"]]

    listen = [*command(0), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        listen, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as listener:
        assert listener.stderr
        address = listener.stderr.readline().split()[-1]
        connect = [*command(1), "--connect", address, "--forward-mode", mode, "--txpkts", "8"]
        connect += ["--duration", str(SECONDS), "--json"]
        try:
            return json.loads(subprocess.run(connect, check=True, stdout=subprocess.PIPE).stdout)
        finally:
            listener.kill()


class Testpmd:
    """At its prompt. Its main lcore sleeps there, so it can share the forwarding one's CPU."""

    def __init__(self, rank: int, mode: str, dropped: list[str]) -> None:
        options = os.environ[f"BENCH_EAL_{rank}"]
        for key in dropped:
            options = re.sub(rf",{key}=\w+", "", options)
        command = ["stdbuf", "-oL", "dpdk-testpmd", f"--lcores=(0,1)@{CPUS[rank]}", "--no-shconf"]
        command += ["--no-telemetry", "--log-level=critical", *options.split(), "--", "-i"]
        command += [f"--forward-mode={mode}", "--txpkts=64", "--total-num-mbufs=8192"]
        command += ["--no-numa", "--port-topology=loop"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.await_line("^Done")

    def await_line(self, pattern: str) -> re.Match[str]:
        assert self.process.stdout
        for line in self.process.stdout:
            if match := re.search(pattern, line):
                return match
        sys.exit(f"dpdk-testpmd ended without printing {pattern}")

    def say(self, line: str) -> None:
        print(line, file=self.process.stdin)

    def rate_since_last_asked(self) -> int:
        self.say("show port stats 0")
        return int(self.await_line(r"Rx-pps:\s*(\d+)")[1])


def run_dpdk(dropped: list[str]) -> int:
    ends: list[Testpmd] = []
    try:
        for rank, mode in enumerate(("rxonly", "txonly")):
            ends.append(Testpmd(rank, mode, dropped))
        for end in ends:
            end.say("start")
        time.sleep(SECONDS)
        ends[0].rate_since_last_asked()
        time.sleep(SECONDS)
        return ends[0].rate_since_last_asked()
    finally:
        for end in ends:
            end.process.kill()
        for end in ends:
            end.process.wait()


def main() -> None:
    program, *arguments = sys.argv[1:]
    if program == "dpdk":
        print(f"rate_8B {run_dpdk(arguments) / 1e6:.2f} Mmsg/s")
        return
    print(f"latency_8B {run_weft(arguments[0], 'pingpong')['latency_ns']['mean']:.2f} ns")
    print(f"rate_8B {run_weft(arguments[0], 'txonly')['messages_per_second'] / 1e6:.2f} Mmsg/s")


if __name__ == "__main__":
    main()
