"""weft-testpmd's sweeps, histograms, CSV and all-pairs mode."""

import csv
import io
import os
import re
import signal
from pathlib import Path

from harness import (
    DRIVERS,
    POLL_MODES,
    TESTPMD,
    Process,
    await_traffic,
    case,
    enter_own_network,
    eventually,
    listen,
    main,
    reserve_port,
    shell,
    testpmd,
)

ALL_PAIRS = ("--all-pairs", "--duration", 0.01, "--txpkts", "64K", "--verify")
port_holders = []


def rows_of(process, status=0):
    return list(csv.DictReader(io.StringIO(process.finish(status).stdout)))


def start_job(commands, **settings):
    holder, root = reserve_port()
    job = {"WEFT_SIZE": len(commands), "WEFT_ROOT": root} | settings
    ranks = [Process(*command, WEFT_RANK=rank, **job) for rank, command in enumerate(commands)]
    port_holders.append(holder)
    return ranks


def is_measured_off_the_diagonal(matrix):
    return all(
        bool(value) == (a != b) for a, row in enumerate(matrix) for b, value in enumerate(row)
    )


@case(DRIVERS)
def a_sweep_doubles_up_to_its_last_size(driver):
    listener, address = listen(WEFT_ENGINE_DRIVERS=driver)
    report = testpmd(f"--connect {address} --sweep 0-12 --count 50 --verify --json").report()
    assert [run["txpkts"] for run in report["runs"]] == [0, 1, 2, 4, 8, 12]
    assert (report["driver"], report["messages"], report["bytes"]) == (driver, 300, 50 * 27)
    assert all(run["latency_ns"]["p50"] <= run["latency_ns"]["p99"] for run in report["runs"])
    assert listener.report()["messages"] == 300


@case()
def a_sweep_prints_a_table_or_csv():
    table = testpmd("--pair --sweep 1K-4K --count 9").finish().stdout.splitlines()
    assert "p99.9" in table[1]
    assert [line.split()[:2] for line in table[2:]] == [[f"{1024 << n}", "9"] for n in range(3)]
    rows = rows_of(testpmd("--pair --sweep 1M-2M --forward-mode txonly --count 9 --csv"))
    assert [(row["bytes"], row["burst"], row["latency_ns.p50"]) for row in rows] == [
        (f"{9 << 20}", "8", ""),
        (f"{18 << 20}", "4", ""),
    ]


@case()
def a_sweep_that_cannot_connect_reports_why():
    _, address = listen(WEFT_ENGINE_DRIVERS="shm")
    sweep = testpmd(f"--connect {address} --sweep 8-16 --csv", WEFT_ENGINE_DRIVERS="tcp")
    (row,) = rows_of(sweep, 1)
    assert row["errors"] == "1" and "driver" in row["error"]


@case()
def an_interrupt_ends_a_sweep():
    process = testpmd("--pair --sweep 8-1M --duration 600 --stats-period 0.05 --json")
    await_traffic(process)
    os.killpg(process.pid, signal.SIGINT)
    report = process.report()
    assert (report["interrupted"], len(report["runs"])) == (True, 1)


@case()
def a_histogram_holds_every_sample():
    run = "--pair --count 500 --histogram"
    report = testpmd(f"{run} --json").report()
    bins = report["histogram"]
    assert sum(each["count"] for each in bins) == 500
    assert bins[-1]["from_ns"] <= report["latency_ns"]["max"] < bins[-1]["to_ns"]
    assert sum(int(row["bin.count"]) for row in rows_of(testpmd(f"{run} --csv"))) == 500
    assert sum(map(int, re.findall(r" ns +(\d+) .*%", testpmd(run).finish().stdout))) == 500


@case([2, 3, 4, 5, 6], DRIVERS)
def every_pair_is_measured(size, driver):
    ranks = start_job([(TESTPMD, *ALL_PAIRS, "--json")] * size, WEFT_ENGINE_DRIVERS=driver)
    report = ranks[0].report()
    assert (report["driver"], report["errors"], len(report["hosts"])) == (driver, 0, size)
    assert is_measured_off_the_diagonal(report["latency_ns"])
    assert is_measured_off_the_diagonal(report["bytes_per_second"])
    assert not report["interrupted"] and report["bytes"] == report["messages"] << 16
    assert [rank.finish().stdout for rank in ranks[1:]] == [""] * (size - 1)


@case(POLL_MODES)
def a_launcher_starts_it(poll):
    launcher = ("mpiexec.hydra", "-launcher", "fork", "-n", 3)
    text = Process(*launcher, TESTPMD, *ALL_PAIRS, WEFT_ENGINE_POLL=poll).finish().stdout
    assert "3 ranks over shm, 0 errors" in text
    assert len(re.findall(r"^ +2( +\d+\.\d\d){2} +-$", text, re.MULTILINE)) == 2


@case()
def a_hosts_name_stays_text():
    rename = """printf '=a,"b\\033[2J' >/proc/sys/kernel/hostname; exec "$@" """
    odd = ("unshare", "--uts", "sh", "-c", rename, "sh", TESTPMD, *ALL_PAIRS)
    first, _ = start_job([(TESTPMD, *ALL_PAIRS, "--csv"), odd])
    assert rows_of(first)[0]["to_host"] == "'=a,\"b?[2J"
    first, _ = start_job([(TESTPMD, *ALL_PAIRS), odd])
    assert '1 =a,"b?[2J\n' in first.finish().stdout


@case()
def a_pair_that_cannot_connect_spoils_no_other():
    only = [("env", f"WEFT_ENGINE_DRIVERS={driver}", TESTPMD, *ALL_PAIRS) for driver in DRIVERS]
    both = (TESTPMD, *ALL_PAIRS, "--csv")
    rows = rows_of(start_job([both, *only, both])[0], 1)
    failed = {(row["from"], row["to"]) for row in rows if row["errors"] != "0"}
    assert failed == {("1", "2"), ("2", "1")}
    assert sum(bool(row["bytes_per_second"]) for row in rows) == 10


@case()
def ranks_that_disagree_are_told():
    ranks = start_job([(TESTPMD, *ALL_PAIRS), (TESTPMD, *ALL_PAIRS, "--burst", 3)])
    assert "differ in --txpkts" in ranks[1].finish(1).stderr
    assert "Failed: rank 0" in ranks[0].finish(1).stdout


def start_slow_job():
    ranks = start_job([(TESTPMD, "--all-pairs", "--duration", 0.5, "--json")] * 4)

    def catches_interrupts(rank):
        status = Path(f"/proc/{rank.pid}/status").read_text()
        return int(status.partition("SigCgt:")[2].split()[0], 16) >> (signal.SIGINT - 1) & 1

    eventually(lambda: all(map(catches_interrupts, ranks)), "the first round")
    return ranks


@case()
def an_interrupt_of_one_rank_gives_what_there_is():
    ranks = start_slow_job()
    os.kill(ranks[3].pid, signal.SIGINT)
    report = ranks[0].report()
    assert report["interrupted"] and report["errors"] == 0
    assert not is_measured_off_the_diagonal(report["latency_ns"])


@case()
def a_dead_rank_spoils_only_its_own_pairs():
    ranks = start_slow_job()
    ranks[3].kill()
    report = ranks[0].report(1)
    assert report["hosts"][3] is None
    assert is_measured_off_the_diagonal([row[:3] for row in report["latency_ns"][:3]])


enter_own_network()
shell("ip link set lo up")
main()
