"""The Debian package, built by its one command from a checkout that is then deleted."""

import functools
import re
import shutil

from harness import SCRATCH, SOURCE_ROOT, Process, case, main
from support import copy_source, run_long

ROOT = SCRATCH / "root"
PACKAGE = SCRATCH / "weft.deb"


@functools.cache
def unpacked():
    checkout = copy_source(SCRATCH / "checkout")
    built = run_long(checkout / "run", "deb", BUILD_DIR=checkout / "build").stdout.strip()
    shutil.move(built, PACKAGE)
    shutil.rmtree(checkout)
    Process("dpkg", "--extract", PACKAGE, ROOT).finish()
    return ROOT / "usr"


def manual(page):
    process = Process(
        "man", "--warnings", "-M", unpacked() / "share/man", page, LC_ALL="C", MANWIDTH=1000
    )
    assert process.finish().stderr == ""
    return process.stdout


@case()
def its_programs_and_module_work():
    info = Process(unpacked() / "bin/weft-info", "--json").report()
    assert "shm" in str(info["drivers"])
    testpmd = unpacked() / "bin/weft-testpmd"
    assert Process(testpmd, "--pair", "--count", 5, "--verify", "--json").report()["messages"] == 5
    config = ("--config", unpacked() / "share/weft/dpdk-memif-server.conf")
    ring = ("--no-huge", "-m", 128, "--no-pci", "--vdev", "net_ring0")
    Process(testpmd, *config, *ring, "--listen", "127.0.0.1:0").await_stderr("listening on")


@case()
def a_program_builds_against_it():
    (pc,) = unpacked().rglob("weft.pc")
    search = {"PKG_CONFIG_PATH": pc.parent, "PKG_CONFIG_SYSROOT_DIR": ROOT}
    flags = Process("pkg-config", "--cflags", "--libs", "weft", **search).finish().stdout.split()
    Process("cc", SOURCE_ROOT / "apps/examples/comm.c", "-o", SCRATCH / "comm", *flags).finish()
    assert "sum 1" in Process(SCRATCH / "comm", LD_LIBRARY_PATH=pc.parents[1]).finish().stdout


@case()
def it_depends_on_what_it_links_and_only_suggests_dpdk():
    unpacked()
    depends, suggests = (
        Process("dpkg-deb", "--field", PACKAGE, field).finish().stdout
        for field in ("Depends", "Suggests")
    )
    assert all(name in depends for name in ("libedit", "libhwloc", "libsodium", "liburcu"))
    assert "librte" not in depends and "librte-ethdev" in suggests


@case(["weft-info", "weft-testpmd"])
def a_tools_page_has_every_flag(tool):
    flags = re.findall(
        r"^  (-\S+)", Process(unpacked() / "bin" / tool, "--help").finish().stdout, re.MULTILINE
    )
    assert len(flags) > 5
    assert set(flags) <= set(re.findall(r"--?\w[\w-]*", manual(tool)))


@case()
def the_config_page_has_every_key_with_its_default():
    text = Process(unpacked() / "bin/weft-testpmd", "--help-config").finish().stdout
    keys = re.findall(r"^(\w+)\.(\w+ =.*?) *$", text, re.MULTILINE)
    sections = dict(re.findall(r"(?s)\n   \[(\w+)\](.*?)(?=\n   \[|\nSEE)", manual("weft.conf")))
    assert len(keys) > 20
    assert [(section, key) for section, key in keys if key not in sections[section]] == []


main()
