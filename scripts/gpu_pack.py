"""Pack the GPU tests, with all that they need but glibc, NCCL and NVIDIA's driver."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

MIB = 1 << 20
TOP = "weft-gpu"
SCRIPT = Path(__file__).resolve().parents[1] / "test/gpu/run-pack"
# By their names in the archive. MPICH is the MPI that runs from any folder.
ON_GPU = {
    "bin/gds_bench": "test/gpu/gds/gds_bench_mpich",
    "bin/gds_cases": "test/gpu/gds/gds_cases_mpich",
    "bin/on_gpu": "test/gpu/cases/on_gpu",
    "bin/under_nccl": "test/gpu/under_nccl",
    "lib/libnccl-net-weft.so": "api/nccl/libnccl-net-weft.so",
}
ON_STAND_IN = {
    "bin/gds_bench": "test/facades/gds/gds_bench_mpich",
    "bin/gds_cases": "test/facades/gds/gds_cases_mpich",
    "lib/libcuda.so.1": "test/cuda/stand_in/libcuda.so.1",
}
LAUNCHER = ("mpiexec.hydra", "hydra_pmi_proxy")
LEFT_TO_THE_HOST = re.compile(
    r"ld-linux.*|lib(anl|c|dl|m|mvec|pthread|resolv|rt|util|cuda|nvidia-.*|nccl)\.so\..*"
)


class PackError(Exception):
    pass


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def libraries_of(program: Path) -> dict[str, Path]:
    """ldd alone would also list what only the host's own libraries need."""
    found = dict(re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", program), re.MULTILINE))
    libraries: dict[str, Path] = {}
    unread = [program]
    while unread:
        section = output_of("readelf", "--dynamic", unread.pop())
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", section):
            if LEFT_TO_THE_HOST.fullmatch(name) or f"lib/{name}" in libraries:
                continue
            if name not in found:
                raise PackError(f"{program} needs {name}, which the loader does not find")
            libraries[f"lib/{name}"] = Path(found[name])
            unread.append(Path(found[name]))
    return libraries


def collect(build: Path, built: dict[str, str]) -> dict[str, Path]:
    files = {name: build / path for name, path in built.items()}
    files |= {f"bin/{name}": Path(shutil.which(name) or name) for name in LAUNCHER}
    for path in list(files.values()):
        if not path.is_file():
            raise PackError(f"{path} is missing; the pack needs nvcc, NCCL and MPICH")
        files |= libraries_of(path)
    return files | {"run": SCRIPT}


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755
    return member


def write(archive: Path, files: dict[str, Path], limit_mib: int) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for name, path in sorted(files.items()):
            tar.add(path.resolve(), f"{TOP}/{name}", filter=without_owner)
    size = archive.stat().st_size / MIB
    if size >= limit_mib:
        archive.unlink()
        raise PackError(f"the archive would have {size:.1f} MiB, and must be under {limit_mib}")
    print(f"{archive}: {size:.1f} MiB")
    print(f"On the GPU host: tar xzf {archive.name} && {TOP}/run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--limit-mib", type=int, default=60)
    parser.add_argument(
        "--stand-in", action="store_true", help="pack the stand-in's builds, to test the packing"
    )
    args = parser.parse_args()
    try:
        files = collect(args.build, ON_STAND_IN if args.stand_in else ON_GPU)
        write(args.archive, files, args.limit_mib)
    except (PackError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu_pack: {error}")


if __name__ == "__main__":
    main()
