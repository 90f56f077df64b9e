"""The NCCL plugin's archive, in a root that has glibc and nothing else."""

import functools
import re
import shutil
import sys
import tarfile
from pathlib import Path

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, enter_own_network, main, shell

ROOT = SCRATCH / "container"
LIBRARIES = "/opt/any place/weft-nccl/lib"
LOADER = """
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    void *plugin = dlopen("libnccl-net-weft.so", RTLD_NOW | RTLD_LOCAL);
    const char **table = plugin ? dlsym(plugin, "ncclNetPlugin_v8") : NULL;

    puts(table ? *table : dlerror());
}
"""


@functools.cache
def container():
    archive = SCRATCH / "weft-nccl.tar.gz"
    Process(sys.executable, SOURCE_ROOT / "scripts/nccl_pack.py", BUILD_ROOT, archive).finish()
    with tarfile.open(archive) as tar:
        tar.extractall(ROOT / "opt/any place")
    (SCRATCH / "loader.c").write_text(LOADER)
    Process("cc", SCRATCH / "loader.c", "-o", ROOT / "loader", "-Wl,--no-as-needed", "-lm").finish()
    for library in re.findall(r"(/\S+) \(0x", Process("ldd", ROOT / "loader").finish().stdout):
        (ROOT / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, ROOT / library[1:])
    for folder in ("proc", "sys"):
        (ROOT / folder).mkdir()
    return ROOT


def inside(*command, **settings):
    """The mounts are the command's own, so removing the scratch folder never meets them."""
    enter = 'mount --rbind /proc "$1/proc" && mount --rbind /sys "$1/sys" && exec chroot "$@"'
    return Process("unshare", "--mount", "sh", "-c", enter, "sh", container(), *command, **settings)


@case()
def the_plugin_loads_by_name():
    assert inside("/loader", LD_LIBRARY_PATH=LIBRARIES).finish().stdout == "weft\n"


@case(["shm", "tcp"])
def its_tools_move_data(driver):
    testpmd = Path(LIBRARIES).parent / "bin/weft-testpmd"
    run = ("--pair", "--count", 20, "--txpkts", "1M", "--verify", "--json")
    assert inside(testpmd, *run, WEFT_ENGINE_DRIVERS=driver).report()["driver"] == driver


@case()
def its_folder_hides_no_library_of_the_containers():
    folder = container() / LIBRARIES[1:]
    assert [path.name for path in folder.glob("*.so*")] == ["libnccl-net-weft.so"]


enter_own_network()
shell("ip link set lo up")
main()
