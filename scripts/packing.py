"""What the archives share: finding the libraries that a program needs, and writing them out."""

import re
import subprocess
import tarfile
from pathlib import Path

MIB = 1 << 20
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


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755
    return member


def write(archive: Path, top: str, files: dict[str, Path], limit_mib: int) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for name, path in sorted(files.items()):
            tar.add(path.resolve(), f"{top}/{name}", filter=without_owner)
    size = archive.stat().st_size / MIB
    if size >= limit_mib:
        archive.unlink()
        raise PackError(f"the archive would have {size:.1f} MiB, and must be under {limit_mib}")
    print(f"{archive}: {size:.1f} MiB")
