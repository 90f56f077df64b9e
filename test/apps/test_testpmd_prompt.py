"""weft-testpmd's commands: from a file, from a pipe, and typed at a terminal."""

import os
import pty
import re
import select
import signal
import termios

from harness import (
    DRIVERS,
    POLL_MODES,
    SCRATCH,
    TESTPMD,
    Piped,
    Process,
    case,
    eventually,
    listen,
    main,
    testpmd,
)

PROMPT = "weft-testpmd> "
MISTAKES = {
    "strat": "unknown command 'strat'; did you mean 'start'?",
    "show prot stats all": "unknown command 'show prot'; did you mean 'show port'?",
    "show port": "'show port' needs one more word: summary, info, stats, xstats",
    "quit now": "unknown command 'quit now'; did you mean 'quit'?",
    "set fwd txonyl": "set fwd: unknown mode 'txonyl'; did you mean 'txonly'?",
    "set txpkts 64Q": "set txpkts: '64Q' is not a size",
    "set burst 0": "set burst: '0' is not a whole number",
    "show port info first": "show port info: 'first' is neither",
    "sleep long": "sleep: 'long' is not a number of seconds",
    "\x1b[2Jstop": "unknown command '?[2Jstop'",
    "start " * 200: "a line may have 1024 bytes at most",
}


def with_script(text, arguments="", **settings):
    path = SCRATCH / "commands"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return testpmd(f"--cmdline-file {path} {arguments}", **settings)


class Terminal:
    """weft-testpmd with a terminal of its own, whose output is read as it is waited for."""

    def __init__(self, arguments):
        self.fd, self.other_end = pty.openpty()
        attach = f'exec "$@" <>{os.ttyname(self.other_end)} >&0 2>&0'
        self.process = Process("sh", "-c", attach, "sh", TESTPMD, *arguments.split(), TERM="vt100")
        self.unread = ""

    def expect(self, pattern):
        def found():
            while select.select([self.fd], [], [], 0)[0]:
                self.unread += os.read(self.fd, 4096).decode()
            return re.search(pattern, self.unread, re.DOTALL)

        match = eventually(found, repr(pattern))
        self.unread = self.unread[match.end() :]
        return match

    def type(self, keys):
        self.expect(PROMPT)
        os.write(self.fd, keys.encode())


@case(DRIVERS, POLL_MODES)
def a_file_runs_one_workload_after_another(driver, poll):
    script = """
        set verify on
        set count 100
        start
        wait
        set fwd write   # its own defaults apply
        set txpkts 1M
        set count 5
        start tx_first
    """
    process = with_script(script, "--json", WEFT_ENGINE_DRIVERS=driver, WEFT_ENGINE_POLL=poll)
    report = process.report()
    assert (report["driver"], report["messages"], report["errors"]) == (driver, 105, 0)
    keys = ("mode", "bytes", "burst", "memory", "verify")
    assert [tuple(run[key] for key in keys) for run in report["runs"]] == [
        ("pingpong", 800, 1, "heap", True),
        ("write", 5 << 20, 8, "engine", True),
    ]


@case([("pingpong", 70, 70), ("txonly", 0, 70), ("write", 0, 70), ("read", 70, 0)])
def port_statistics_count_and_clear(mode_and_counts):
    mode, received, sent = mode_and_counts
    show = "show port stats all\n"
    script = f"set fwd {mode}\nstart\nwait\n{show}show port xstats 0\nclear port stats all\n{show}"
    output = with_script(script, "--count 70 --txpkts 10 -l 0").finish().stdout
    counts = [int(count) for count in re.findall(r"[RT]X-(?:packets|bytes): (\d+)", output)]
    assert counts == [received, 10 * received, sent, 10 * sent, 0, 0, 0, 0]
    assert f"\nmessages_sent: {sent}\n" in output


@case()
def a_run_can_be_watched():
    process = Piped(TESTPMD, "-i", "--auto-start", "--forward-mode", "txonly", "--burst", 7)
    assert "txonly packet forwarding" in process.ask("show config fwd")
    eventually(lambda: re.search(r"Tx-pps: +[1-9]", process.ask("show port stats 0")), "a rate")
    assert re.search(r"\n +0 +\S+ polling ", process.ask("show threads"))
    assert process.ask("show connections").count(" shm ") == 2
    assert "Interface: lo" in process.ask("show port info all")
    assert "next 'start'" in process.ask("set burst 3")
    assert "txonly, 8 B, burst 7" in process.ask("stop")
    assert "not running" in process.ask("stop")
    process.say("quit")
    process.finish()


@case(MISTAKES)
def a_mistake_in_a_file_stops_it_before_any_traffic(line):
    process = with_script(f"start\n\n{line}\n").finish(2)
    (complaint,) = process.stderr.splitlines()
    assert f"commands:3: {MISTAKES[line]}" in complaint and process.stdout == ""


@case()
def a_mistake_at_the_prompt_costs_one_line():
    refusals = {"show port info 9": "no port 9", "port stop 0": "ip link", "wait": "no end"}
    process = Piped(TESTPMD, "--interactive", "--auto-start")
    for line in MISTAKES | refusals:
        process.ask(line)
    process.say("quit")
    complaints = process.finish().stderr.splitlines()
    for complaint, expected in zip(complaints, (MISTAKES | refusals).values(), strict=True):
        assert expected in complaint
    assert "errors      0" in process.stdout


@case(
    [
        b"\xef\xbb\xbfset count 3\r\nstart\r\n",
        b"set\xc2\xa0count 3\rstart",
        b"\tset  count\t3 \nstart#go",
    ]
)
def a_file_reads_as_editors_save_it(text):
    assert with_script(text, "--json").report()["messages"] == 3


@case()
def a_file_that_cannot_be_used_is_explained():
    assert "UTF-16" in with_script("start\n".encode("utf-16")).finish(2).stderr
    assert "more than 1 MiB" in testpmd("--cmdline-file /dev/zero").finish(2).stderr
    assert "Is a directory" in testpmd(f"--cmdline-file {SCRATCH}").finish(2).stderr


@case()
def a_command_that_fails_ends_the_file():
    report = with_script("show port info 5\nstart\n", "--json --count 1").report(1)
    assert report["runs"] == [] and "commands:1" in report["error"]


@case()
def a_run_that_fails_ends_the_file_at_its_wait():
    listener, address = listen()
    process = with_script("start\nwait\nshow config fwd\n", f"--connect {address} --duration 600")
    eventually(lambda: "Forwarding started" in process.stdout, "the start")
    listener.kill()
    assert "commands:2" in process.finish(1).stderr and "cores=" not in process.stdout


@case(["<&-", "2>/dev/full"])
def odd_descriptors_do_no_harm(redirection):
    script = f'exec "$0" -i --auto-start --count 4 --json {redirection}'
    assert Process("sh", "-c", script, TESTPMD).report()["messages"] == 4


@case(["", "start\nstop\nsleep 0.2\nstart\nstop\n"])
def a_listener_stays_between_runs_and_then_ends(script):
    listener, address = listen()
    report = with_script(script, f"--connect {address} --json").report()
    assert listener.report()["connections"] == len(report["runs"]) == script.count("start")


@case()
def a_listener_ends_when_an_idle_prompt_is_killed():
    listener, address = listen()
    process = Piped(TESTPMD, "-i", "--connect", address)
    process.ask("start")
    process.ask("stop")
    process.kill()
    listener.finish()


@case()
def a_dead_listener_fails_the_run_and_leaves_the_prompt():
    listener, address = listen()
    process = Piped(TESTPMD, "-i", "--connect", address)
    process.ask("start")
    listener.kill()
    process.await_stderr("died")
    assert "pingpong packet forwarding" in process.ask("show config fwd")
    process.say("quit")
    process.finish(1)


@case()
def an_interrupt_ends_a_sleep_with_the_totals():
    process = with_script("start\nsleep 600\nstart\n", "--json")
    process.await_stderr("Forwarding started")
    os.killpg(process.pid, signal.SIGINT)
    report = process.report()
    assert (report["interrupted"], report["errors"], len(report["runs"])) == (True, 0, 1)


@case()
def the_terminal_completes_lists_and_remembers():
    terminal = Terminal("-i")
    terminal.type("se\tf\tt\t\n")
    terminal.type("sh\tconf\t\t\n")
    terminal.expect("txonly packet forwarding")
    terminal.type("\x1b[A\n")
    terminal.expect("txonly packet forwarding")
    terminal.type("show port s?")
    terminal.expect("summary +stats\r\n")
    terminal.type("\x15help port\n")
    assert "show" not in terminal.expect("port stop PORT.*port start PORT")[0]
    terminal.type("\x04")
    terminal.process.finish()


@case()
def a_run_ends_by_itself_while_the_user_types():
    terminal = Terminal("-i --duration 0.3")
    terminal.type("start\n")
    terminal.type("qu")
    terminal.expect("errors +0")
    terminal.type("it\n")
    terminal.process.finish()


@case()
def the_terminal_is_taken_again_each_time_that_a_shell_has_had_it():
    terminal = Terminal("-i")
    cooked = termios.tcgetattr(terminal.fd)
    cooked[3] |= termios.ICANON

    def is_raw_after_continuing():
        os.kill(terminal.process.pid, signal.SIGCONT)
        return not termios.tcgetattr(terminal.fd)[3] & termios.ICANON

    for _ in range(2):
        terminal.expect(PROMPT)
        termios.tcsetattr(terminal.fd, termios.TCSANOW, cooked)
        eventually(is_raw_after_continuing, "raw mode")
    terminal.type("q\t\n")
    terminal.process.finish()


@case()
def control_c_prints_the_totals():
    terminal = Terminal("-i --auto-start")
    terminal.type("half a comm\x03")
    assert "unknown" not in terminal.expect(r".*errors +0.*\(interrupted\)")[0]
    terminal.process.finish()


@case()
def a_long_run_shows_its_rate_on_a_terminal():
    terminal = Terminal("--pair --duration 600")
    terminal.expect(r" Mmsg/s +\S+ GB/s\r[^\n]")
    os.write(terminal.fd, b"\x03")
    terminal.expect("\x1b\\[Kworkload.*interrupted")
    terminal.process.finish()


main()
