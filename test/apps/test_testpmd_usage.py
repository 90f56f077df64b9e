"""weft-testpmd's command line and settings."""

import os
import re

from harness import SCRATCH, SOURCE_ROOT, TESTPMD, Process, case, main, testpmd

MISTAKES = {
    "": "--pair",
    "--pair --forwrd-mode txonly": "did you mean '--forward-mode'",
    "--pair --mode txonly": "did you mean '--forward-mode'",
    "--pair --cuont=5": "did you mean '--count'",
    "pair": "did you mean '--pair'",
    "--pair --forward-mode txonyl": "did you mean 'txonly'",
    "--pair --forward-mode=wirte": "did you mean 'write'",
    "--pair --memory stack": "not one of heap, engine and unregistered",
    "--interactiv": "did you mean '--interactive'",
    "--cmdline-file /nowhere": "cannot read /nowhere",
    "--listen 127.0.0.1:0 -i": "give --listen or -i, not both",
    "--pair --auto-start": "goes with -i",
    "--pair --csv": "give --json or --csv, not both",
    "--pair --sweep 1M-8": "not a rising range",
    "--pair --sweep 8": "not a rising range",
    "--pair --sweep 8-1G --burst 3": "the most is --burst 2",
    "--pair --forward-mode txonly --histogram": "needs a latency",
    "--all-pairs": "this job has 1",
    "--all-pairs --count 5": "give --all-pairs or --count, not both",
    "--vdev -- --pair": "--vdev needs a value",
    "--no-huge -m lots -- --pair": "-m needs a whole number of megabytes",
    "--no-huge --in-memory -- --pair": "--no-huge together with --in-memory",
    "--lcores 0@1 -- --pair": "with -l",
    "--pair --count": "--count needs a value",
    "--pair --count --json": "--count needs a value",
    "--pair --count=": "--count needs a value",
    "--pair --count 0": "--count: '0'",
    "--pair --count -1": "--count: '-1'",
    "--pair --count 18446744073709551616": "--count: '18446744073709551616'",
    "--pair --count 5 --duration 1": "not both",
    "--pair --duration 0": "--duration: '0'",
    "--pair --duration nan": "--duration: 'nan'",
    "--pair --stats-period often": "--stats-period: 'often'",
    "--pair --txpkts 64Q": "--txpkts: '64Q'",
    "--pair --txpkts 2G": "from 0 to 1G",
    "--pair --burst 0": "from 1 to 65536",
    "--pair --burst 65537": "from 1 to 65536",
    "--pair --txpkts 1G --burst 3": "the most is --burst 2",
    "--pair --verify=yes": "--verify takes no value",
    "--pair --listen 127.0.0.1:0": "only one of",
    "--listen 127.0.0.1": "--listen",
    "--connect 127.0.0.1:99999": "--connect",
    "-l 0-x --pair": "0-x",
}


def refusal(process):
    """The single line of a run that must end with status 2 and print no report."""
    (line,) = process.finish(2).stderr.splitlines()
    assert process.stdout == ""
    return line


def config_file(text):
    path = SCRATCH / "weft.conf"
    path.write_text(text)
    return path


@case(MISTAKES)
def mistake_is_named(arguments):
    assert MISTAKES[arguments] in refusal(testpmd(f"--json {arguments}"))


@case()
def eal_options_are_those_of_the_library():
    def names_in(path):
        lists = (SOURCE_ROOT / path).read_text().partition("\n{\n")[0]
        return set(re.findall(r'(?<=[" ])--?[a-zA-Z][-a-z0-9]*(?=[" ])', lists))

    tools = names_in("apps/testpmd/eal.c")
    assert "--vdev" in tools
    assert tools | {"-l"} == names_in("engine/base/eal_options.c")


@case()
def typed_control_characters_stay_off_the_terminal():
    assert "'--a??b'" in refusal(Process(TESTPMD, "--a\n\x1bb"))


@case(["{bad} --pair", "{good},{bad} --pair", "{bad},{good} --pair", "{bad} --listen 127.0.0.1:0"])
def cpu_outside_the_allowed_set(arguments):
    good = max(os.sched_getaffinity(0))
    bad = good + 1
    assert str(bad) in refusal(testpmd("--json -l " + arguments.format(good=good, bad=bad)))


@case()
def unknown_config_key_names_file_line_and_nearest_key():
    path = config_file("[engine]\npol = busy\n")
    line = refusal(testpmd(f"--config {path} --pair"))
    assert f"{path}:2" in line and "poll" in line


@case()
def bad_config_value():
    path = config_file("[engine]\npoll = bussy\n")
    assert "bussy" in refusal(testpmd(f"--config {path} --pair"))


@case()
def missing_config_file():
    assert "absent.conf" in refusal(testpmd(f"--config {SCRATCH}/absent.conf --pair"))


@case()
def bad_value_in_the_environment():
    assert "WEFT_ENGINE_POLL" in refusal(testpmd("--pair", WEFT_ENGINE_POLL="never"))


@case()
def config_file_applies_and_the_environment_wins():
    path = config_file("[engine]\ndrivers = tcp\n")
    arguments = f"--config {path} -- --pair --count 10 --json"
    assert testpmd(arguments).report()["driver"] == "tcp"
    assert testpmd(arguments, WEFT_ENGINE_DRIVERS="shm").report()["driver"] == "shm"


@case()
def both_halves_of_a_pair_get_a_config_from_a_pipe():
    script = 'printf "[engine]\\ncpus = none" | "$0" --config /dev/stdin --pair --count 1 --json'
    report = Process("sh", "-c", script, TESTPMD).report()
    assert report["cpus"] == report["peer_cpus"] == [None]


@case(["--txpkts 2K --count 7", "--txpkts=2KiB --count=7", "-- --txpkts=2048 --count 7"])
def spellings_mean_the_same(arguments):
    report = testpmd(f"{arguments} --pair --json").report()
    assert (report["messages"], report["txpkts"]) == (7, 2048)


@case()
def help_lists_every_flag():
    flags = """-l --config --pair --listen --connect --all-pairs -i --cmdline-file --auto-start
        --forward-mode --txpkts --sweep --burst --memory --count --duration --verify
        --stats-period --json --csv --histogram --help --help-config --version"""
    text = testpmd("--help").finish().stdout
    assert re.findall(r"^  (-\S+)", text, re.MULTILINE) == flags.split()


@case()
def help_config_lists_keys_with_defaults_and_help():
    text = testpmd("--help-config").finish().stdout
    assert re.search(r"^engine\.poll = adaptive\n +\w", text, re.MULTILINE)
    assert re.search(r"^tcp\.interfaces = ", text, re.MULTILINE)


@case()
def version():
    assert re.fullmatch(r"weft-testpmd \d+\.\d+\.\d+\n", testpmd("--version").finish().stdout)


main()
