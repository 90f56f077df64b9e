"""What `meson install` leaves, as an outside program meets it."""

import functools
import os
import re

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, main, reserve_port

DESTINATION = SCRATCH / "destination"


@functools.cache
def install():
    Process("meson", "install", "-C", BUILD_ROOT, "--no-rebuild", "--destdir", DESTINATION).finish()


def installed(name):
    install()
    (path,) = DESTINATION.rglob(name)
    return path


def build_with_pkg_config(*sources, package="weft", compiler="cc"):
    search = {"PKG_CONFIG_PATH": installed("weft.pc").parent, "PKG_CONFIG_SYSROOT_DIR": DESTINATION}
    flags = Process("pkg-config", "--cflags", "--libs", package, **search).finish().stdout.split()
    if os.environ["TEST_SANITIZE"] != "none":
        flags.append(f"-fsanitize={os.environ['TEST_SANITIZE']}")
    program = SCRATCH / "program"
    paths = [SOURCE_ROOT / source for source in sources]
    Process(compiler, "-O2", "-flto", "-Wall", "-Werror", "-o", program, *paths, *flags).finish()
    return program


def run_installed(*command):
    return Process(*command, LD_LIBRARY_PATH=installed("libweft.so").parent)


def exported_symbols(library="libweft.so"):
    """Each as "name@@version". The versions themselves appear as absolute symbols."""
    table = Process("nm", "--dynamic", "--defined-only", installed(library)).finish().stdout
    return [name for _, kind, name in map(str.split, table.splitlines()) if kind != "A"]


@case()
def outside_program_builds_and_runs():
    program = build_with_pkg_config("apps/examples/comm.c")
    assert run_installed(program).finish().stdout == "sum 1 came back from rank 0\n"


@case()
def outside_program_uses_regions_and_engine_memory():
    program = build_with_pkg_config("apps/examples/paged.c")
    assert run_installed(program).finish().stdout.startswith("every page arrived\n")


@case([("cc", "c"), ("c++", "c++")])
def every_header_is_installed_and_stands_alone(compiler_and_language):
    compiler, language = compiler_and_language
    headers = [installed(path.name) for path in SOURCE_ROOT.glob("api/include/*/*.h")]
    flags = ["-fsyntax-only", "-Wall", "-Werror", "-I", installed("weft.h").parents[1]]
    assert Process(compiler, *flags, "-x", language, *headers).finish().stderr == ""


@case()
def benchmark_adapter_needs_only_pkg_config():
    names = ("workloads", "messages", "measure", "pair", "on_weft", "peer_weft")
    program = build_with_pkg_config(*(f"test/bench/{name}.c" for name in names))
    assert "libweft.so" in Process("readelf", "--dynamic", program).finish().stdout


@case()
def installed_testpmd_runs():
    process = run_installed(installed("weft-testpmd"), "--pair", "--count", 10, "--json")
    assert process.report()["messages"] == 10


@case()
def libweft_needs_no_dpdk_and_finds_its_installed_module():
    assert "librte" not in Process("ldd", installed("libweft.so")).finish().stdout
    if not (BUILD_ROOT / "api/libweft-dpdk.so").exists():
        return
    listener = run_installed(
        *(installed("weft-testpmd"), "--config", installed("dpdk-memif-server.conf")),
        *("--no-huge", "-m", 128, "--no-pci", "--vdev", "net_ring0", "--listen", "127.0.0.1:0"),
    )
    listener.await_stderr("listening on")


@case()
def realm_plugin_finds_libweft_and_needs_no_mpi():
    plugin = installed("realm_ucp_bootstrap_weft.so")
    needed = Process("ldd", plugin, LD_LIBRARY_PATH="").finish().stdout
    assert str(plugin.parent / "libweft.so") in needed
    assert "libmpi" not in needed and "libpmix" not in needed
    exported = Process("nm", "--dynamic", "--defined-only", "--just-symbols", plugin).finish()
    assert exported.stdout.split() == ["realm_ucp_bootstrap_plugin_init"]


@case()
def hccl_program_builds_with_pkg_config():
    program = build_with_pkg_config("apps/examples/kv_cache.c", package="weft-hccl")
    assert run_installed(program).finish(2).stderr == "usage: kv_cache PORT\n"


@case()
def cpp_caller_resolves_the_installed_hccl_with_dlsym():
    # GCC 12's leak check can misread the thread-local block of a loaded library, and crash.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":intercept_tls_get_addr=0"
    holder, address = reserve_port()
    with holder:
        caller = BUILD_ROOT / "test/apps/hccl_by_dlsym"
        port, library = address.split(":")[1], installed("libhccd.so")
        process = Process(caller, port, library, LD_LIBRARY_PATH="", ASAN_OPTIONS=asan).finish()
    assert process.stdout == "sent\nreceived\n"


@case()
def hccl_exports_its_34_functions_and_their_companions():
    def declared_in(header):
        text = installed(header).read_text()
        return set(re.findall(r"^(?:HcclResult|int) (Hccl\w+)\(", text, re.MULTILINE))

    library = installed("libhccd.so")
    exported = Process("nm", "--dynamic", "--defined-only", "--just-symbols", library).finish()
    assert len(declared_in("hccl_ex.h")) == 34
    assert set(exported.stdout.split()) == declared_in("hccl_ex.h") | declared_in("hccl_weft.h")


GDS_PROGRAM = """
#include <gds_comms.h>
#include <stdio.h>

int main(void)
{
    int word = 7, copy = 0, peer = 0;
    ib_status_t status[2];

    MPI_Init(NULL, NULL);
    gds_comms_init(MPI_COMM_WORLD, &peer, 1);
    gds_comms_irecv(&copy, 4, 0, ib_register(&copy, 4), &status[0]);
    ib_isend(&word, 4, 0, ib_register(&word, 4), &status[1]);
    gds_comms_wait_all(2, status, GDS_COMMS_FOREVER);
    printf("%d %d\\n", copy, gds_comms_finalize());
    return MPI_Finalize();
}
"""


@case([("mpicc.openmpi", "c", "openmpi"), ("mpicxx.mpich", "cpp", "mpich")])
def gds_program_builds_with_pkg_config_and_runs(compiler_suffix_and_mpi):
    compiler, suffix, mpi = compiler_suffix_and_mpi
    source = SCRATCH / f"gds.{suffix}"
    source.write_text(GDS_PROGRAM)
    program = build_with_pkg_config(source, package="weft-gds", compiler=compiler)
    job = run_installed(SOURCE_ROOT / "test/facades/gds/under-mpi", mpi, 1, program)
    assert job.finish().stdout == "7 0\n"


@case([("cc", "c"), ("c++", "c++")])
def gds_header_stands_alone_and_beside_cudas_typedef(compiler_and_language):
    compiler, language = compiler_and_language
    source = SCRATCH / "beside_cuda"
    typedef = "typedef struct CUstream_st *cudaStream_t;\n"
    flags = ["-fsyntax-only", "-Wall", "-Wpedantic", "-DGDS_COMMS_NO_MPI", "-x", language]
    for before in ("", typedef):
        source.write_text(f'{before}#include "{installed("gds_comms.h")}"\n{typedef}')
        assert Process(compiler, *flags, source).finish().stderr == ""


@case()
def gds_exports_what_its_header_declares_and_links_no_mpi_or_cuda():
    header = installed("gds_comms.h").read_text()
    declared = set(re.findall(r"^\w[\w ]*[ *]((?:gds_comms|ib)_\w+)\(", header, re.MULTILINE))
    assert len(declared) == 17 + 10
    assert set(exported_symbols("libweft-gds.so")) == {f"{n}@@WEFT_GDS_0.1" for n in declared}
    library = installed("libweft-gds.so")
    needed = Process("ldd", library, LD_LIBRARY_PATH="").finish().stdout
    assert str(library.parent / "libweft.so") in needed
    assert not re.search("libmpi|libcuda", needed)


@case()
def no_test_library_is_installed():
    folder = installed("libweft.so").parent
    assert [path.name for path in folder.iterdir() if re.match("libcuda|libmpi", path.name)] == []


@case()
def only_versioned_weft_symbols_are_exported():
    symbols = exported_symbols()
    assert symbols
    assert [name for name in symbols if not re.fullmatch(r"weft_\w+@@?WEFT_\S+", name)] == []


@case()
def exports_match_the_installed_headers():
    headers = "".join(path.read_text() for path in installed("weft.h").parent.iterdir())
    declared = set(re.findall(r"^WEFT_API [^(]*\b(weft_\w+)\(", headers, re.MULTILINE))
    exported = {name.partition("@")[0] for name in exported_symbols()}
    assert declared == exported, declared ^ exported


main()
