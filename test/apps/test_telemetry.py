"""The telemetry socket, as dpdk-telemetry.py, weft-info and a raw client meet it."""

import json
import os
import re
import signal
import socket
import stat
import tempfile
import time
from pathlib import Path

from harness import (
    BUILD_ROOT,
    DRIVERS,
    INFO,
    RUNTIME,
    TESTPMD,
    Process,
    case,
    eventually,
    listen,
    main,
)
from harness import testpmd as run_testpmd

NOBODY = 65534


def socket_of(process, runtime=RUNTIME):
    return runtime / f"dpdk/weft-{process.pid}/dpdk_telemetry.v2"


def stalled(how, **settings):
    process = Process(BUILD_ROOT / "test/apps/stalled", how, **settings)
    process.await_stderr("ready")
    return process


def figures_of(process):
    (figures,) = Process(INFO, "--pid", process.pid, "--json").report()["processes"]
    return figures


class Client:
    def __init__(self, process):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(60)
        self.socket.connect(str(socket_of(process)))
        self.greeting = json.loads(self.socket.recv(1024))

    def ask(self, request):
        self.socket.send(request)
        return json.loads(self.socket.recv(self.greeting["max_output_len"]))


@case()
def the_stock_script_reads_it():
    process = stalled("requests")
    requests = r"/\n/info\n/help,/weft/pending\n/weft/threads\n/nothing\n"
    script = f"printf '{requests}' | dpdk-telemetry.py -f weft-{process.pid}"
    replies = map(json.loads, Process("sh", "-c", script).finish().stdout.splitlines())
    commands, info, explained, threads, unknown = replies
    assert {"/weft/threads", "/weft/ports", "/weft/connections"} < set(commands["/"])
    assert info["/info"]["pid"] == process.pid
    assert "oldest" in explained["/help"]["/weft/pending"]
    assert [thread["thread"] for thread in threads["/weft/threads"]["items"]] == [0]
    assert unknown == {"/nothing": None}
    assert f"weft-{process.pid}\n" in Process("dpdk-telemetry.py", "-l").finish().stdout


@case(DRIVERS, ["adaptive", "busy"])
def the_oldest_requests_explain_a_hang(driver, poll):
    start = time.monotonic()
    process = stalled("requests", WEFT_ENGINE_DRIVERS=driver, WEFT_ENGINE_POLL=poll)
    figures = figures_of(process)
    assert (figures["pending"], len(figures["oldest"])) == (52, 32)
    receive, send, young = figures["oldest"][:3]
    summaries = [(r["operation"], r["stage"], r["tag"], r["bytes"]) for r in (receive, send, young)]
    assert summaries == [
        ("receive", "unmatched", str(2**64 - 2), 16),
        ("send", "at_peer", "7", 1 << 20),
        ("receive", "unmatched", "any", 8),
    ]
    assert 0.6 <= receive["age_ns"] / 1e9 <= time.monotonic() - start
    assert receive["age_ns"] > send["age_ns"] > young["age_ns"]
    callee, caller = sorted(figures["connections"], key=lambda conn: conn["pending_sends"])
    assert (caller["driver"], caller["state"], caller["pending_sends"]) == (driver, "open", 1)
    assert (callee["messages_received"], callee["incoming_transfers"]) == (2, 1)
    assert 100 <= callee["unreceived_bytes"] < 1000 and caller["unreceived_bytes"] == 0
    assert send["address"] == caller["address"] and send["endpoint"] == caller["endpoint"]
    text = Process(INFO, "--pid", process.pid).finish().stdout
    assert "52 pending requests" in text and re.search(r"s send +at_peer .* 1048576 7\n", text)


@case()
def a_stuck_lane_is_named_and_holds_up_no_other():
    process = stalled("callback", WEFT_ENGINE_THREADS=2)
    assert figures_of(process)["stuck_threads"] == [1]
    assert "Thread 1 does not answer" in Process(INFO, "--pid", process.pid).finish().stdout


@case()
def a_long_list_comes_in_pages():
    process = stalled("connections", WEFT_ENGINE_DRIVERS="tcp")
    page = Client(process).ask(b"/weft/connections")["/weft/connections"]
    assert 0 < len(page["items"]) == page["next"] < 200
    connections = figures_of(process)["connections"]
    assert len(connections) == len({conn["endpoint"] for conn in connections}) == 200


@case(["pingpong", "txonly", "write", "read"])
def reading_under_traffic_disturbs_nothing(mode):
    listener, address = listen()
    caller = run_testpmd(
        f"--connect {address} --forward-mode {mode} --txpkts 100K --duration 600 --verify --json"
    )
    eventually(socket_of(caller).exists, "the socket")
    eventually(lambda: figures_of(caller)["threads"][0]["busy_ns"] > 0, "a busy thread")
    clients = [Client(caller), Client(listener)]
    for _ in range(100):
        for client in clients:
            page = client.ask(b"/weft/pending")["/weft/pending"]
            assert len(page["items"]) == min(32, page["pending"])
            assert all(request["age_ns"] < 60e9 for request in page["items"])
    live = Process(INFO, "--pid", caller.pid, "--stats-period", 0.05)
    eventually(lambda: "TX-msg/s" in live.stdout, "a rate")
    os.kill(caller.pid, signal.SIGINT)
    assert caller.report()["errors"] == 0
    live.finish()
    assert not socket_of(caller).parent.exists()


@case()
def an_idle_thread_is_idle():
    process = stalled("requests", WEFT_ENGINE_POLL="busy")

    def is_mostly_idle():
        (thread,) = figures_of(process)["threads"]
        assert thread["state"] == "polling"
        return min(thread["idle_ns"], thread["spin_ns"]) > 10 * thread["busy_ns"]

    eventually(is_mostly_idle, "idle time to outweigh set-up")


@case()
def odd_requests_get_null():
    client = Client(stalled("callback", WEFT_ENGINE_THREADS=2))
    assert client.ask(b'/"\xff\n') == {'/"?\n': None}
    assert client.ask(b"x" * 5000) == {"x" * 1024: None}
    assert client.ask(b"/weft/threads,-1") == {"/weft/threads": None}
    assert client.ask(b"/help,/nothing") == {"/help": None}
    assert client.ask(b"/weft/threads," + b"9" * 30)["/weft/threads"]["items"] == []


@case()
def idle_and_deaf_clients_lock_nobody_out():
    process = stalled("requests")
    clients = [Client(process) for _ in range(12)]
    assert clients[0].socket.recv(1) == b""
    try:
        while True:
            clients[-1].socket.send(b"/weft/pending")
    except ConnectionError:
        pass
    assert figures_of(process)["pending"] == 52


@case()
def only_the_owner_gets_in():
    process = stalled("requests")
    path = socket_of(process)
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]
    if os.geteuid() != 0:
        return
    path.chmod(0o666)
    handle = os.open(path, os.O_PATH)
    if (child := os.fork()) == 0:
        heard = 1
        try:
            os.seteuid(NOBODY)
            stranger = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            stranger.connect(f"/proc/self/fd/{handle}")
            heard = len(stranger.recv(100))
        finally:
            os._exit(heard)
    assert os.waitpid(child, 0)[1] == 0


@case(["open", "symlink", "missing"])
def a_folder_that_cannot_be_trusted_costs_only_telemetry(kind):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name) / "dpdk"
        if kind == "open":
            top.mkdir()
            top.chmod(0o777)
        elif kind == "symlink":
            top.symlink_to(name)
        runtime = top if kind == "missing" else name
        process = Process(
            TESTPMD, "--pair", "--count", 1, RUNTIME_DIRECTORY=runtime, WEFT_ENGINE_LOG="info"
        )
        assert f"no telemetry: {'making ' * (kind == 'missing')}{top}" in process.finish().stderr


@case()
def what_a_killed_process_leaves_is_ignored_and_then_removed():
    killed = stalled("callback", WEFT_ENGINE_THREADS=2)
    killed.kill()
    assert socket_of(killed).exists()
    assert Process(INFO, "--list", "--json").report() == {"processes": []}
    assert "has no telemetry" in Process(INFO, "--pid", killed.pid).finish(1).stderr
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as of_a_container:
        of_a_container.bind(f"{socket_of(killed)}:1")
    process = stalled("requests")
    assert not socket_of(killed).parent.exists()
    assert re.search(rf"\n +{process.pid} +1 +2 +52 ", Process(INFO, "--list").finish().stdout)


@case()
def containers_may_share_the_folder_and_a_process_id():
    contained = ("unshare", "--map-current-user", "--pid", "--fork")
    for _ in range(2):
        Process(*contained, BUILD_ROOT / "test/apps/stalled", "requests").await_stderr("ready")
    text = Process(INFO, "--prometheus").finish().stdout
    assert 'weft_pending_requests{pid="1"} 52\nweft_pending_requests{pid="1",socket="1"} 52' in text


@case([{"WEFT_TELEMETRY_ENABLE": "no"}, {"WEFT_ENGINE_POLL": "manual"}])
def it_can_be_off(settings):
    listener, _ = listen(**settings)
    assert not socket_of(listener).parent.exists()


@case()
def prometheus_accepts_the_metrics():
    processes = [stalled("requests"), stalled("requests")]
    text = Process(INFO, "--prometheus").finish().stdout
    for process in processes:
        assert re.search(rf'\nweft_connection_pending_sends{{pid="{process.pid}",.*}} 1\n', text)
        assert f'\nweft_thread_busy_seconds_total{{pid="{process.pid}",thread="0"}} ' in text
    parse = (
        "import sys; from prometheus_client.parser import text_string_to_metric_families as read;"
        "print(*(family.name for family in read(sys.argv[1])))"
    )
    names = Process("/usr/bin/python3", "-c", parse, text).finish().stdout.split()
    assert len(names) == len(set(names)) == text.count("# TYPE")


@case()
def a_peers_odd_text_is_escaped():
    """A stand-in plays the process, since no real port or address has such a name."""
    odd = 'a"\\\n\x1b[2J'
    folder = RUNTIME / "dpdk/weft-4194305"
    folder.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(str(folder / "dpdk_telemetry.v2"))
        server.listen()
        outputs = []
        for form in (["--prometheus"], [], ["--json"]):
            reader = Process(INFO, "--pid", 4194305, *form)
            with server.accept()[0] as client:
                client.send(b'{"pid": 4194305}')
                while request := client.recv(100).decode():
                    item = {"port": odd, "address": odd, "links": 1, odd: 2}
                    client.send(json.dumps({request: {"items": [item]}}).encode())
            outputs.append(reader.finish().stdout)
    assert 'address="a\\"\\\\??[2J"} 1\n' in outputs[0]
    assert not any("\x1b" in output for output in outputs)
    assert json.loads(outputs[2])["processes"][0]["ports"][0]["port"] == odd


main()
