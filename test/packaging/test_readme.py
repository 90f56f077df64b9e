"""The README's examples, word for word, on a host whose /usr/local and /etc are private."""

import re
import shutil

from harness import SCRATCH, SOURCE_ROOT, Process, case, enter_own_network, main, shell
from support import copy_source, run_long

# Each block has a shell of its own, as if typed on another day.
PRELUDE = 'sudo() { "$@"; }\ncd "$1"\n'
LAUNCHER = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "TMPDIR": SCRATCH,
}


def blocks():
    return re.findall(r"(?s)```sh\n(.*?)```", (SOURCE_ROOT / "README.md").read_text())


def run_block(block, folder):
    private = f"""
        mount --bind {SCRATCH}/local /usr/local
        mount --bind {SCRATCH}/etc /etc
        mount -t tmpfs cache /var/cache
        exec "$@"
    """
    # A list with && would go on after a failure.
    script = PRELUDE + block.replace(" && ", "\n") + "wait"
    command = (
        "unshare",
        "--mount",
        "sh",
        "-ec",
        private,
        "sh",
        "bash",
        "-ec",
        script,
        "bash",
        folder,
    )
    return run_long(
        *command, PATH="/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", **LAUNCHER
    ).stdout


@case()
def its_commands_for_run_exist():
    usage = Process(SOURCE_ROOT / "run", "help").finish().stdout
    commands = re.findall(r"^\./run (\S+)", blocks()[0], re.MULTILINE)
    assert commands and all(f"\n  {command} " in usage for command in commands)


@case()
def it_installs_and_works_without_the_checkout():
    (SCRATCH / "local").mkdir()
    # Nothing here needs the files that only root may read.
    shell(f"cp -r /etc {SCRATCH} 2>/dev/null || true; rm -f {SCRATCH}/etc/hosts")
    (SCRATCH / "etc/hosts").write_text("127.0.0.1 localhost node1\n")
    checkout = copy_source(SCRATCH / "checkout")
    _, installing, *later = blocks()
    output = run_block(installing, checkout)
    assert "sum 10 came back" in output and "sum 3 came back" in output
    demo = run_long(checkout / "run", "demo", BUILD_DIR=checkout / "build").stdout
    assert "shm" in demo and "tcp" in demo
    shutil.rmtree(checkout)
    output = "".join(run_block(block, SCRATCH) for block in later)
    assert output.count("errors      0") == 2 and "4 ranks over shm, 0 errors" in output
    assert "libnccl-net-weft.so" in run_block("ldconfig -p\n", SCRATCH)


@case()
def every_link_of_the_manual_leads_somewhere():
    pages = [SOURCE_ROOT / "README.md", *SOURCE_ROOT.glob("docs/*.md")]
    broken = []
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = (
                re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                if anchor and target.exists()
                else []
            )
            anchors = [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == [], broken
    assert all(f"(docs/{page.name})" in pages[0].read_text() for page in pages[1:])


enter_own_network()
shell("ip link set lo up")
main()
