"""weft-testpmd on PCI poll-mode drivers, under vfio and on hugepages, in the two-node guest."""

import json
import re
import subprocess
import sys

from harness import SOURCE_ROOT, TESTPMD, case, main

# e1000e finishes and checks the checksums, and spreads a jumbo frame over several mbufs.
MTUS = {"virtio": 1500, "e1000e": 9000}
SIZE, COUNT = 200_000, 20


def run_guest(nic):
    command = [str(SOURCE_ROOT / "test/rig/guest-test"), "--numa", "--nic", nic, "--rails", "0"]
    for setting in ("ENGINE_DRIVERS=dpdk", "TCP_INTERFACES=lo", "ENGINE_PEER_TIMEOUT=60s"):
        command += ["--env", f"WEFT_{setting}"]
    command += ["--env", "HWLOC_PLUGINS_PATH=", "--", str(SOURCE_ROOT / "test/apps/vfio-runs")]
    command += [str(TESTPMD), str(MTUS[nic]), f"--txpkts {SIZE} --count {COUNT} --verify --json"]
    text = subprocess.run(command, stdout=subprocess.PIPE, errors="replace", check=False).stdout
    if text.startswith("1..0"):
        print(text, end="")
        sys.exit()
    return dict(re.findall(r"^(refusal|reports) (.*)$", text, re.MULTILINE))


def reports_of(nic):
    return json.loads(outputs[nic]["reports"])


@case(MTUS)
def a_host_without_hugepages_is_told_to_reserve_them(nic):
    assert "reserve hugepages" in outputs[nic]["refusal"]


@case(MTUS)
def verified_messages_cross_the_cable(nic):
    for report, name in zip(reports_of(nic), ("0000:81:00.0", "0000:41:00.0"), strict=True):
        (port,) = report["ports"]
        assert (report["driver"], report["errors"], report["messages"]) == ("dpdk", 0, COUNT)
        assert (port["name"], port["dropped_malformed"]) == (name, 0)
        assert 1 <= port["packets_received"] / (SIZE * COUNT / MTUS[nic]) < 5


@case(MTUS)
def each_progress_thread_is_on_its_nics_node(nic):
    assert [report["cpus"] for report in reports_of(nic)] == [[1], [0]]


outputs = {nic: run_guest(nic) for nic in MTUS}
main()
