"""Pack the GPU tests, with all that they need but glibc, NCCL and NVIDIA's driver."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from packing import PackError, libraries_of, write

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


def collect(build: Path, built: dict[str, str]) -> dict[str, Path]:
    files = {name: build / path for name, path in built.items()}
    files |= {f"bin/{name}": Path(shutil.which(name) or name) for name in LAUNCHER}
    for path in list(files.values()):
        if not path.is_file():
            raise PackError(f"{path} is missing; the pack needs nvcc, NCCL and MPICH")
        files |= libraries_of(path)
    return files | {"run": SCRIPT}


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
        write(args.archive, TOP, files, args.limit_mib)
    except (PackError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu_pack: {error}")
    print(f"On the GPU host: tar xzf {args.archive.name} && {TOP}/run")


if __name__ == "__main__":
    main()
