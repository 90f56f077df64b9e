"""The archive of `./run gpu-pack`, unpacked elsewhere and run with no GPU."""

import functools
import os
import re
import sys
from pathlib import Path

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, enter_own_network, main, shell

GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|resolv|rt)\.so\.\d")


def pack(archive, *options, build=BUILD_ROOT):
    return Process(sys.executable, SOURCE_ROOT / "scripts/gpu_pack.py", build, archive, *options)


@functools.cache
def unpacked(*options):
    place = SCRATCH / f"a folder{len(options)}"
    place.mkdir()
    pack(place / "pack.tar.gz", *options).finish()
    assert (place / "pack.tar.gz").stat().st_size < 60 << 20
    Process("tar", "-C", place, "-xzf", place / "pack.tar.gz").finish()
    return place / "weft-gpu"


def totals(process, status=0):
    last = process.finish(status).stdout.splitlines()[-1]
    match = re.fullmatch(r"(\d+) passed, (\d+) failed, (\d+) skipped", last)
    assert match, last
    return tuple(map(int, match.groups()))


def run_traced(top, *arguments, **settings):
    """Return the finished script, and what each of the pack's programs has taken from the host."""
    traces = top.parent / "traces"
    traces.mkdir()
    tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": traces / "of"}
    process = Process(top / "run", *arguments, **tracing, **settings).finish()
    borrowed: dict[str, set[str]] = {}
    for trace in traces.iterdir():
        text = trace.read_text(errors="replace")
        if program := re.search(f"initialize program: {re.escape(str(top))}/bin/(.+)", text):
            paths = map(Path, re.findall(r"calling init: (.+)", text))
            names = {p.name for p in paths if p.parent != top / "lib" and not GLIBC.match(p.name)}
            borrowed.setdefault(program[1], set()).update(names)
    return process, borrowed


@case()
def without_a_gpu_all_is_skipped_and_only_glibc_and_nccl_are_borrowed():
    nccl = os.environ["TEST_CUDA_ROOT"]
    process, borrowed = run_traced(unpacked(), NCCL_HOME=nccl, CUDA_VISIBLE_DEVICES="")
    passed, failed, skipped = totals(process)
    assert (passed, failed) == (0, 0)
    assert skipped == len(re.findall(r"^ok .*# SKIP.*(GPU|libcuda)", process.stdout, re.MULTILINE))
    assert sorted(borrowed) == sorted(path.name for path in (unpacked() / "bin").iterdir())
    of_nccl = re.compile(r"libnccl\.|libstdc\+\+|libgcc_s")
    for program, names in borrowed.items():
        foreign = {name for name in names if not name.startswith(("libcuda.", "libnvidia"))}
        if program == "under_nccl":
            assert "libnccl.so.2" in foreign
            foreign = {name for name in foreign if not of_nccl.match(name)}
        assert not foreign, (program, foreign)


@case()
def a_missing_or_old_nccl_is_a_skip_with_its_reason():
    (SCRATCH / "libnccl.so.2").write_text("NCCL version 2.21.5+cuda12.4")
    for home in (SCRATCH, SCRATCH / "nowhere"):
        process = Process(unpacked() / "run", "nccl", NCCL_HOME=home)
        assert totals(process) == (0, 0, 1)
        assert "# SKIP no NCCL 2.23 or later was found" in process.stdout


@case()
def the_packed_launcher_and_libraries_run_a_job():
    cases = ("halo_by_prepare_*", "peers_*")
    process, borrowed = run_traced(unpacked("--stand-in"), "gds-tcp", *cases)
    assert totals(process) == (3, 0, 0)
    assert borrowed == {"gds_cases": set(), "hydra_pmi_proxy": set(), "mpiexec.hydra": set()}


@case()
def the_benchmark_of_one_rank_reports_both_settings():
    process = Process(unpacked("--stand-in") / "run", "bench-1-rank", 1)
    assert totals(process) == (2, 0, 0)
    assert re.findall(r"# cuda\.copy_kernel = (.+)", process.stdout) == ["no", "yes"]


@case()
def a_failure_is_counted_and_the_later_cases_still_run():
    run = unpacked("--stand-in") / "run"
    process = Process(run, "gds-shm", "peers_*", "what_is_no_*", GDS_COMMS_TIMEOUT_MS="bad")
    assert totals(process, 1) == (1, 2, 0)
    assert "not ok - peers_may_repeat_and_include_the_own_rank\n" in process.stdout
    assert totals(Process(run, "bench-1-rank", 0), 1) == (0, 1, 0)
    assert totals(Process(run, "gds-shm", "no_such_case"), 1) == (0, 1, 0)


@case()
def a_pack_that_is_too_large_or_incomplete_is_not_made():
    archive = SCRATCH / "refused.tar.gz"
    assert "must be under 1" in pack(archive, "--stand-in", "--limit-mib", 1).finish(1).stderr
    assert "is missing" in pack(archive, build=SCRATCH).finish(1).stderr
    assert not archive.exists()


# Meson leads it into the build tree.
os.environ.pop("LD_LIBRARY_PATH", None)
enter_own_network()
shell("ip link set lo up")
main()
