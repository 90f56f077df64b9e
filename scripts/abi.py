"""Compare the libraries' ABI with the baseline in packaging/abi, or record it anew."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BASELINE = ROOT / "packaging/abi"
LIBRARIES = ("api/libweft.so", "api/hccl/libhccd.so", "api/stream/gds/libweft-gds.so")
PORTABLE = (
    "--no-architecture",
    "--no-comp-dir-path",
    "--no-corpus-path",
    "--no-elf-needed",
    "--no-show-locs",
    "--type-id-style",
    "hash",
)
# Bits of abidiff's exit status.
TOOL_FAILED, INCOMPATIBLE = 0b0011, 0b1000


def describe(library: Path, headers: Path, output: Path) -> None:
    public = ("--headers-dir", headers, "--drop-private-types", "--exported-interfaces-only")
    subprocess.run(["abidw", *PORTABLE, *public, "--out-file", output, library], check=True)


def build_constants(headers: Path, folder: Path) -> Path:
    """Flags travel as integers, so no function's type mentions their enums. This library does."""
    names = sorted(path.relative_to(headers) for path in headers.glob("weft/*.h"))
    lines = [f"#include <{name}>" for name in names]
    for name in names:
        for line in (headers / name).read_text(encoding="utf-8").splitlines():
            if line.startswith("enum weft_") and line.endswith("{"):
                lines.append(f"enum {line.split()[1]} {line.split()[1]}_values;")
    library = folder / "constants.so"
    command = ("cc", "-g", "-shared", "-I", headers, "-o", library, "-x", "c", "-")
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return library


def compare(baseline: Path, current: Path) -> int:
    """Enumerators that were added count as harmless, and must still reach the baseline."""
    status = subprocess.run(["abidiff", "--harmless", baseline, current], check=False).returncode
    if status < 0 or status & TOOL_FAILED:
        sys.exit(f"abi: abidiff failed on {baseline}")
    return status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--headers", type=Path, default=ROOT / "api/include")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        libraries = [args.build / name for name in LIBRARIES]
        described: dict[Path, Path] = {}
        for library in [*libraries, build_constants(args.headers, Path(scratch))]:
            current = Path(scratch, f"{library.stem}.abi")
            describe(library, args.headers, current)
            described[BASELINE / current.name] = current
        statuses = [
            compare(*pair) for pair in described.items() if pair[0].exists() or not args.record
        ]
        if any(status & INCOMPATIBLE for status in statuses):
            sys.exit("abi: this breaks programs that were built for the baseline")
        if args.record:
            for baseline, current in described.items():
                baseline.write_bytes(current.read_bytes())
        elif any(statuses):
            sys.exit("abi: if all that only adds to the interface, run ./run record-abi")


if __name__ == "__main__":
    main()
