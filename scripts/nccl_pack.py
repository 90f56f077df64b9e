"""Pack the NCCL plugin and the tools, with what they need but glibc, libibverbs and libcuda."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packing import PackError, libraries_of, output_of, write

TOP = "weft-nccl"
LIMIT_MIB = 20
CONFIG = Path(__file__).resolve().parents[1] / "config/nccl.conf"
BUILT = {
    "lib/libnccl-net-weft.so": "api/nccl/libnccl-net-weft.so",
    "bin/weft-info": "apps/info/weft-info",
    "bin/weft-testpmd": "apps/testpmd/weft-testpmd",
}
# Apart from the plugin, so that putting that on the library path hides nothing of the container's.
PRIVATE = "lib/weft"


def relocate(source: Path, name: str, folder: Path) -> Path:
    copy = Path(shutil.copy(source, folder / Path(name).name))
    search = "$ORIGIN" if name.startswith(PRIVATE) else f"$ORIGIN/../{PRIVATE}"
    output_of("strip", "--strip-debug", copy)
    # Unlike RUNPATH, RPATH comes before the container's LD_LIBRARY_PATH.
    output_of("patchelf", "--force-rpath", "--set-rpath", search, copy)
    return copy


def licence_of(library: Path) -> dict[str, Path]:
    if not shutil.which("dpkg-query"):
        return {}
    query = ("dpkg-query", "--search", f"*/{library.resolve().name}")
    owner = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    package = owner.partition(":")[0]
    terms = Path("/usr/share/doc", package, "copyright")
    return {f"licences/{package}": terms} if package and terms.is_file() else {}


def oldest_glibc(binaries: list[Path]) -> str:
    table = output_of("readelf", "--version-info", *binaries)
    return f"2.{max(map(int, re.findall(r'GLIBC_2[.]([0-9]+)', table)))}"


def pack(build: Path, archive: Path, folder: Path) -> None:
    sources = {name: build / path for name, path in BUILT.items()}
    texts = {"nccl.conf": CONFIG}
    for program in list(sources.values()):
        for name, library in libraries_of(program).items():
            sources[f"{PRIVATE}/{Path(name).name}"] = library
    for name, library in sources.items():
        texts |= {} if "weft" in Path(name).name else licence_of(library)
    binaries = {name: relocate(source, name, folder) for name, source in sources.items()}
    write(archive, TOP, binaries | texts, LIMIT_MIB)
    print(f"In a container with glibc {oldest_glibc(list(binaries.values()))} or later:")
    print(f"  tar xzf {archive.name} -C /opt")
    print(f"  export LD_LIBRARY_PATH=/opt/{TOP}/lib:$LD_LIBRARY_PATH NCCL_NET_PLUGIN=weft")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("archive", type=Path)
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            pack(args.build, args.archive, Path(folder))
    except (PackError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"nccl_pack: {error}")


if __name__ == "__main__":
    main()
