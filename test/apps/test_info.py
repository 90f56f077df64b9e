"""weft-info on this host, and the files in config/."""

import os
import re

from harness import (
    BUILD_ROOT,
    INFO,
    SCRATCH,
    SOURCE_ROOT,
    TESTPMD,
    Process,
    case,
    enter_own_network,
    main,
    shell,
)

PLUGIN = BUILD_ROOT / "api/nccl/libnccl-net-weft.so"
CONFIGS = SOURCE_ROOT / "config"
CPUS = sorted(os.sched_getaffinity(0))
NO_NCCL = {"NCCL_NET": "", "NCCL_NET_PLUGIN": "", "LD_LIBRARY_PATH": ""}


def info(*arguments, before=(), **settings):
    return Process(*before, INFO, *arguments, **(NO_NCCL | settings))


def topics(report):
    return {entry["topic"] for entry in report["advice"]}


def drivers(report):
    return {driver["name"]: driver["reason"] for driver in report["drivers"]}


def write(name, text):
    path = SCRATCH / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@case()
def every_driver_is_usable_or_has_a_reason():
    report = info("--json", WEFT_ENGINE_DRIVERS="tcp,dpdk,shm").report()
    assert list(drivers(report)) == ["tcp", "shm", "dpdk", "verbs", "cuda"]
    assert [driver["usable"] for driver in report["drivers"][:4]] == [True, True, False, False]
    assert drivers(report)["shm"] is None
    assert re.search("dpdk.address is not set|build lacks", drivers(report)["dpdk"])
    assert re.search("engine.drivers leaves it out|build lacks", drivers(report)["verbs"])


@case()
def threads_are_planned_inside_the_allowed_set():
    report = info("--json", before=("taskset", "-c", CPUS[0]), WEFT_ENGINE_THREADS=2).report()
    assert report["topology"]["allowed_cpus"] == str(CPUS[0])
    assert [thread["cpu"] for thread in report["threads"]] == [CPUS[0], CPUS[0]]
    assert "poll" not in topics(report)
    text = info(before=("taskset", "-c", CPUS[0]), WEFT_ENGINE_POLL="busy").finish().stdout
    assert f"weft-poll-0: CPU {CPUS[0]}" in text
    assert "spin on every CPU" in text


@case()
def each_setting_names_its_origin():
    home = write("home/.config/weft/weft.conf", "[tcp]\nlinks = 2\n[engine]\nlog = error\n")
    named = write("named.conf", "\n[tcp]\nlinks = 3\nsend_buffer = 1M\n")
    settings = {"HOME": SCRATCH / "home", "WEFT_TCP_SEND_BUFFER": "2M"}
    found = info("--config", named, "--json", **settings).report()["settings"]
    assert found["engine.log"] == {"value": "error", "origin": f"{home}:4"}
    assert found["tcp.links"] == {"value": "3", "origin": f"{named}:3"}
    assert found["tcp.send_buffer"] == {"value": "2M", "origin": "$WEFT_TCP_SEND_BUFFER"}
    assert found["verbs.rails"] == {"value": "8", "origin": "default"}
    text = info(f"--config={named}", **settings).finish().stdout
    assert f"tcp.links = 3  (from {named}:3)\n" in text


@case(sorted(path.name for path in CONFIGS.glob("*.conf")))
def show_config_prints_a_file_that_reads_back_the_same(name):
    process = info("--show-config", "--config", CONFIGS / name, WEFT_TCP_INTERFACES="").finish()
    assert process.stderr == ""
    lines = process.stdout.splitlines()
    assert all(re.fullmatch(r"[a-z]+\.[a-z_]+ = \S.*", line) for line in lines)
    assert len(lines) == len(re.findall(r"^#[a-z]", (CONFIGS / "weft.conf").read_text(), re.M))
    again = info(
        "--show-config", "--config", write("again", process.stdout), WEFT_TCP_INTERFACES=""
    )
    assert again.finish().stdout == process.stdout


@case(["single-host", "roce-cluster", "dpdk-host", "nccl", "container"])
def deployment_file_carries_traffic(name):
    """As far as a host without the NICs can: the other drivers that it lists take over."""
    process = Process(
        *(TESTPMD, "--config", CONFIGS / f"{name}.conf", "--pair", "--count", 200),
        *("--forward-mode", "txonly", "--txpkts", "64K", "--verify", "--json"),
        WEFT_DPDK_ADDRESS="none",
    )
    report = process.report()
    assert (report["driver"], report["messages"], report["errors"]) == ("shm", 200, 0)


@case(
    [
        ("--jsno", "unknown option '--jsno'; did you mean '--json'?"),
        ("--show", "did you mean '--show-config'?"),
        ("--json=1", "--json takes no value"),
        ("--config", "--config needs a value"),
        ("--config --json", "--config needs a value"),
        ("--config /nonexistent", "cannot read the config file '/nonexistent'"),
    ]
)
def a_mistake_gets_one_line(arguments_and_message):
    arguments, message = arguments_and_message
    process = info(*arguments.split()).finish(2)
    assert process.stdout == ""
    assert process.stderr.count("\n") == 1 and message in process.stderr


@case()
def an_unknown_key_is_an_error():
    path = write("typo.conf", "[engine]\npol = busy\n")
    assert f"{path}:2" in info("--config", path).finish(2).stderr


@case()
def without_an_engine_the_rest_is_still_reported():
    report = info("--json", WEFT_ENGINE_CPUS=65000).report(2)
    assert "CPU 65000" in report["error"]
    assert report["topology"]["cpus"] >= len(CPUS)
    assert "Topology" in info(WEFT_ENGINE_CPUS=65000).finish(2).stdout


@case()
def a_full_disk_is_a_failure():
    assert "cannot write" in Process("sh", "-c", '"$0" >/dev/full', INFO).finish(1).stderr


@case()
def odd_bytes_in_a_path_stay_text():
    path = write('a"\x1b[2J\n\u009b\u00e9.conf', "tcp.links = 2\n")
    origin = info("--config", path, "--json").report()["settings"]["tcp.links"]["origin"]
    assert origin == f"{path}:1"
    assert 'a"?[2J???\u00e9.conf:1' in info("--config", path).finish().stdout
    path = write("b\udcff.conf", "tcp.links = 2\n")
    origin = info("--config", path, "--json").report()["settings"]["tcp.links"]["origin"]
    assert origin.endswith("b?.conf:1")


@case()
def limits_are_the_processes_own():
    limited = ("prlimit", "--memlock=65536", "--nofile=99", "unshare", "--map-root-user")
    host = info("--json", before=limited).report()["host"]
    assert (host["memlock_bytes"], host["open_files"]) == (65536, 99)


@case()
def denied_process_vm_readv_is_noticed():
    report = info("--json", before=(BUILD_ROOT / "test/apps/deny_vm_read",)).report()
    assert report["host"]["process_vm_readv"] is False
    assert "process_vm_readv" in topics(report)


@case()
def the_nccl_plugin_is_sought_as_nccl_would():
    def nccl(**settings):
        report = info("--json", **settings).report()
        return report["nccl"]["plugin"], report["nccl"]["selected"], "nccl" in topics(report)

    found = {"LD_LIBRARY_PATH": PLUGIN.parent}
    assert nccl(**found) == (str(PLUGIN), False, False)
    assert nccl(**found, NCCL_NET_PLUGIN="weft") == (str(PLUGIN), True, False)
    assert nccl(**found, NCCL_NET_PLUGIN="ofi,libnccl-net-weft.so") == (str(PLUGIN), True, False)
    assert nccl(**found, NCCL_NET="weft") == (str(PLUGIN), False, True)
    assert nccl(**found, NCCL_NET_PLUGIN="weftt") == (str(PLUGIN), False, True)
    assert nccl(NCCL_NET_PLUGIN=PLUGIN)[1:] == (True, False)
    (SCRATCH / "libnccl-net.so").symlink_to(PLUGIN)
    assert nccl(LD_LIBRARY_PATH=f"{SCRATCH}:{PLUGIN.parent}:{PLUGIN.parents[1]}")[1]
    if "libnccl-net-weft" not in Process("ldconfig", "-p").finish().stdout:
        assert nccl(NCCL_NET_PLUGIN="weft") == (None, False, True)


@case()
def interfaces_that_reach_nobody_are_pointed_out():
    assert "interfaces" not in topics(info("--json").report())
    assert "interfaces" in topics(info("--json", WEFT_TCP_INTERFACES="auto").report())
    report = info("--json", WEFT_TCP_INTERFACES="eth7").report()
    assert report["interfaces"] == [] and "interfaces" in topics(report)


enter_own_network()
shell("ip link set lo up")
main()
