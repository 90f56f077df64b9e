"""weft-testpmd when its peer dies, or when what arrives is not what was sent."""

import os
import signal
from pathlib import Path

from harness import (
    BUILD_ROOT,
    DRIVERS,
    MODES,
    TESTPMD,
    Process,
    await_traffic,
    case,
    eventually,
    listen,
    main,
    reserve_port,
    testpmd,
)

LONG_RUN = "--duration 600 --stats-period 0.02 --json"
# Each is a change to the first message, by the relay, and the reason that the listener gives.
BAD_WORKLOADS = {
    "flip:0": "malformed",
    "shorten": "malformed",
    "flip:15": "different versions",
    "flip:23": "lacks its mode",
    "flip:31": "lacks its mode or an option",
    "flip:32": "too large",
    "flip:44": "too large",
}


def failed_report(process):
    report = process.report(1)
    assert report["errors"] > 0 and report["error"] in process.stderr
    return report


def relay_to(address, direction, index, change):
    relay = Process(BUILD_ROOT / "test/apps/relay", address, direction, index, change)
    return relay.await_stderr(r"relaying from (\S+)\n")[1]


def child_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def has_exited(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@case(DRIVERS, MODES, ["listener", "connector"])
def killed_peer_fails_the_run(driver, mode, victim):
    listener, address = listen(WEFT_ENGINE_DRIVERS=driver)
    connector = testpmd(f"--connect {address} --forward-mode {mode} {LONG_RUN}")
    await_traffic(connector)
    killed, survivor = (listener, connector) if victim == "listener" else (connector, listener)
    killed.kill()
    assert failed_report(survivor)["driver"] == driver


@case(DRIVERS)
def stopped_peer_fails_the_run(driver):
    settings = {"WEFT_ENGINE_DRIVERS": driver, "WEFT_ENGINE_PEER_TIMEOUT": "2s"}
    process = testpmd(f"--pair {LONG_RUN}", **settings)
    await_traffic(process)
    child = child_of(process)
    os.kill(child, signal.SIGSTOP)
    failed_report(process)
    assert has_exited(child)


@case()
def second_ctrl_c_gives_up_on_a_stopped_peer():
    process = testpmd(f"--pair {LONG_RUN}", WEFT_ENGINE_PEER_TIMEOUT="600s")
    await_traffic(process)
    os.kill(child_of(process), signal.SIGSTOP)
    eventually(lambda: " 0.000 Mmsg/s" in process.stderr.splitlines()[-1], "traffic to stop")
    # Two different signals cannot merge into one.
    os.kill(process.pid, signal.SIGINT)
    os.kill(process.pid, signal.SIGTERM)
    assert "interrupted again" in failed_report(process)["error"]


@case()
def killed_child_fails_the_pair():
    process = testpmd(f"--pair {LONG_RUN}")
    await_traffic(process)
    os.kill(child_of(process), signal.SIGKILL)
    assert failed_report(process)["messages"] > 0


@case()
def child_dies_with_its_parent():
    process = testpmd(f"--pair {LONG_RUN}")
    await_traffic(process)
    child = child_of(process)
    # Stopped, it cannot end by noticing that its peer has gone.
    os.kill(child, signal.SIGSTOP)
    os.kill(process.pid, signal.SIGKILL)
    assert eventually(lambda: has_exited(child), "the child to die")


@case()
def interrupted_listener_reports_and_fails_its_peer():
    listener, address = listen("--stats-period 0.02")
    connector = testpmd(f"--connect {address} {LONG_RUN}")
    await_traffic(listener)
    os.kill(listener.pid, signal.SIGINT)
    assert listener.report()["messages"] > 0
    failed_report(connector)


@case()
def nobody_listens():
    holder, address = reserve_port()
    with holder:
        report = failed_report(testpmd(f"--connect {address} --json"))
    assert (report["driver"], report["messages"], report["seconds"]) == ("none", 0, 0)
    assert address in report["error"]


@case()
def port_is_taken():
    _, address = listen()
    assert address in failed_report(testpmd(f"--listen {address} --json"))["error"]


@case()
def no_driver_in_common():
    _, address = listen(WEFT_ENGINE_DRIVERS="tcp")
    report = failed_report(testpmd(f"--connect {address} --json", WEFT_ENGINE_DRIVERS="shm"))
    assert "driver" in report["error"]


@case()
def unwritable_report_fails_the_run():
    process = Process("sh", "-c", '"$0" --pair --count 1 --json >/dev/full', TESTPMD)
    assert "cannot write the report" in process.finish(1).stderr


@case(
    [("pingpong", "up"), ("pingpong", "down"), ("txonly", "up")],
    ["none", "flip:0", "flip:500", "flip:1002", "shorten", "lengthen", "repeat"],
)
def verification_counts_each_changed_message(route, change):
    mode, direction = route
    errors = int(change != "none")
    listener, address = listen()
    workload = f"--forward-mode {mode} --txpkts 1003 --count 20 --verify --json"
    connector = testpmd(f"--connect {relay_to(address, direction, 5, change)} {workload}")
    report = connector.report(status=errors)
    assert (report["messages"], report["errors"]) == (20, errors)
    listener_errors = errors if direction == "up" else 0
    assert listener.report(status=listener_errors)["errors"] == listener_errors


@case(BAD_WORKLOADS)
def listener_refuses_a_bad_workload_and_serves_the_next(change):
    listener, address = listen()
    refused = testpmd(f"--connect {relay_to(address, 'up', 0, change)} --count 5 --json")
    assert BAD_WORKLOADS[change] in failed_report(refused)["error"]
    assert testpmd(f"--connect {address} --count 7 --json").report()["messages"] == 7
    assert listener.report()["messages"] == 7


@case(
    [
        (0, "shorten", "malformed answer"),
        (1, "shorten", "malformed result"),
        (1, "flip:7", "received 250 of 5"),
    ]
)
def connector_checks_the_listeners_replies(fault):
    index, change, reason = fault
    _, address = listen()
    relay = relay_to(address, "down", index, change)
    connector = testpmd(f"--connect {relay} --forward-mode txonly --count 5 --json")
    assert reason in failed_report(connector)["error"]


main()
