"""weft-testpmd over dpdk: the memif pair of config/, and af_packet between network namespaces."""

import json
import re
import subprocess

from harness import (
    INFO,
    MODES,
    SOURCE_ROOT,
    TESTPMD,
    Piped,
    Process,
    await_traffic,
    case,
    enter_own_network,
    eventually,
    listen,
    main,
    shell,
    testpmd,
)

K, M = 1 << 10, 1 << 20
COUNTS = {8: 2000, 4 * K: 500, M: 8}
JUMBO = "framesz=9216,blocksz=36864,framecnt=256"
NEIGHBOURS = [{"WEFT_DPDK_ADDRESS": f"10.0.0.{number}/24"} for number in (1, 2)]


def workload(mode, size):
    return f"--forward-mode {mode} --txpkts {size} --count {COUNTS[size]} --verify --json"


def check_run(connector, listener, size):
    reports = [connector.report(), listener.report()]
    for report in reports:
        assert (report["driver"], report["errors"]) == ("dpdk", 0)
    assert (reports[0]["messages"], reports[0]["bytes"]) == (COUNTS[size], COUNTS[size] * size)
    return reports[0]


def memif_config(role):
    return f"--config {SOURCE_ROOT}/config/dpdk-memif-{role}.conf"


@case([("server", "client"), ("client", "server")])
def the_shipped_memif_pair_starts_in_either_order(roles):
    listener, address = listen(memif_config(roles[0]))
    connector = testpmd(f"{memif_config(roles[1])} --connect {address} {workload('txonly', M)}")
    report = check_run(connector, listener, M)
    assert report["ports"][0]["name"] == "net_memif0"
    assert report["window_bytes"] > 0 and report["round_trip_ns"] > 0


@case()
def a_burst_shares_packets():
    listener, address = listen(memif_config("server"))
    run = "--forward-mode txonly --count 64000 --json"
    port = testpmd(f"{memif_config('client')} --connect {address} {run}").report()["ports"][0]
    assert port["frames_sent"] >= 64000 > 10 * port["packets_sent"]
    listener.finish()


@case()
def a_stopped_port_fails_over_to_tcp_and_comes_back():
    both = {"WEFT_ENGINE_DRIVERS": "dpdk,tcp"}
    listener, address = listen(memif_config("server"), **both)
    run = f"{memif_config('client')} --connect {address} --forward-mode txonly --txpkts 4K --verify"
    prompt = Piped(TESTPMD, *run.split(), "-i", "--auto-start", **both)

    def await_sending(port):
        prompt.ask("clear port stats all")
        eventually(
            lambda: re.search("TX-bytes: [1-9]", prompt.ask(f"show port stats {port}")), port
        )

    await_sending(0)
    assert re.search(r"\npackets_sent: [1-9]", prompt.ask("show port xstats 0"))
    (figures,) = Process(INFO, "--pid", prompt.pid, "--json").report()["processes"]
    assert [(port["port"], port["packets_sent"] > 0) for port in figures["ports"]] == [
        ("net_memif0", True)
    ]
    assert "Port 0 is stopped" in prompt.ask("port stop all")
    prompt.await_stderr("has stopped its port.; carrying on over tcp")
    await_sending(1)
    assert re.search(r" tcp .* 1\n", prompt.ask("show connections"))
    assert "is back" not in prompt.stderr
    prompt.ask("port start 0")
    prompt.await_stderr("(?s)is back, over dpdk.*is back, over dpdk")
    await_sending(0)
    assert "errors      0" in prompt.ask("stop")
    prompt.say("quit")
    prompt.finish()
    assert listener.report()["errors"] == 0


@case()
def the_port_of_the_only_link_is_not_stopped():
    listener, address = listen(memif_config("server"))
    prompt = Piped(TESTPMD, *memif_config("client").split(), "--connect", address, "-i")
    prompt.ask("port stop 0")
    assert "the only link" in prompt.stderr and " up " in prompt.ask("show port summary 0")
    prompt.say("quit")
    listener.finish()


def build_network():
    """Two hosts, each on a bridge that is also a router. TCP has a subnet of its own."""
    shell("ip link set lo up; ip link add bridge type bridge")
    for number, host in enumerate(("left", "right"), 1):
        shell(f"""
            ip netns add {host}
            ip link add {host} mtu 9000 type veth peer name cable mtu 9000 netns {host}
            ip link set {host} master bridge up
            ip -n {host} address add 192.0.2.{number}/24 dev cable
            ip -n {host} link set cable up
            ip address add 10.{number}.0.1/24 dev bridge
        """)
    shell("""
        ip link set bridge mtu 9000 up
        echo 1 >/proc/sys/net/ipv4/ip_forward
    """)


def lose_udp(family, which="numgen random mod 100 < 10"):
    rule = f"meta l4proto udp {which} counter drop"
    chain = f"chain lossy {{ type filter hook forward priority 0; {rule}; }};"
    shell(f"nft flush ruleset; nft 'table {family} faults {{ {chain} }}'")


def frames_dropped():
    listing = json.loads(subprocess.check_output(["nft", "--json", "list", "ruleset"]))
    (rule,) = (entry["rule"] for entry in listing["nftables"] if "rule" in entry)
    return next(part["counter"]["packets"] for part in rule["expr"] if "counter" in part)


def start_in(host, arguments, mtu, **settings):
    device = f"net_af_packet0,iface=cable{',' + JUMBO if mtu > 1500 else ''}"
    eal = f"--no-huge -m 128 --no-pci --vdev {device} --"
    settings |= {"WEFT_ENGINE_DRIVERS": "dpdk", "WEFT_TCP_INTERFACES": "cable"}
    words = f"{eal} {arguments}".split()
    return Process("ip", "netns", "exec", host, TESTPMD, *words, WEFT_DPDK_MTU=mtu, **settings)


def start_both(run, mtu, left, right):
    listener = start_in("left", "--listen 192.0.2.1:7000 --json", mtu, **left)
    listener.await_stderr("listening")
    return start_in("right", f"--connect 192.0.2.1:7000 {run}", mtu, **right), listener


def run_between_hosts(mode, size, mtu, left, right):
    connector, listener = start_both(workload(mode, size), mtu, left, right)
    report = check_run(connector, listener, size)
    return [report[side][0] for side in ("ports", "peer_ports")]


def check_recovery(ports):
    resent = sum(port["retransmissions"] for port in ports)
    assert 0 < resent <= frames_dropped()
    assert all(port["dropped_malformed"] == 0 for port in ports)


@case(MODES, [(8, 1500), (4 * K, 1500), (M, 1500), (M, 9000)])
def af_packet_with_a_tenth_of_the_frames_dropped(mode, size_and_mtu):
    lose_udp("bridge")
    check_recovery(run_between_hosts(mode, *size_and_mtu, *NEIGHBOURS))


@case()
def af_packet_through_a_lossy_router():
    lose_udp("ip")
    ends = [
        {"WEFT_DPDK_ADDRESS": f"10.{number}.0.2/24", "WEFT_DPDK_GATEWAY": f"10.{number}.0.1"}
        for number in (1, 2)
    ]
    check_recovery(run_between_hosts("pingpong", M, 9000, *ends))


@case()
def a_network_without_jumbo_frames_is_named():
    lose_udp("bridge", "meta length > 1514")
    connector, _ = start_both("--json", 9000, *NEIGHBOURS)
    assert "those of 9000 bytes do not" in connector.report(1)["error"]


@case()
def a_path_that_stops_carrying_jumbo_frames_ends_the_run():
    lose_udp("bridge", "meta length > 9014")
    ends = [end | {"WEFT_ENGINE_PEER_TIMEOUT": "2s"} for end in NEIGHBOURS]
    run = "--forward-mode txonly --txpkts 1M --duration 600 --stats-period 0.05 --json"
    connector, listener = start_both(run, 9000, *ends)
    await_traffic(connector)
    lose_udp("bridge", "meta length > 1514")
    assert "check the path's MTU" in connector.report(1)["error"]
    listener.finish(1)


enter_own_network()
build_network()
main()
