"""Includes run one way, as the Layout of docs/architecture.md says."""

import re
from fnmatch import fnmatch
from pathlib import Path

from harness import SCRATCH, SOURCE_ROOT, case, main

PUBLIC = ["api/include/*"]
INLINE_HELPERS = [f"engine/base/{name}.h" for name in ("bytes", "clock", "compiler", "list")]
FACADE = PUBLIC + INLINE_HELPERS
INTERFACE = [*PUBLIC, "api/core/*", "engine/*"]
DRIVER = ["engine/base/*", "engine/driver*.h"]
LANE = [*DRIVER, "engine/memory/*", "engine/progress/*"]
# A file belongs to the first part that its path starts with. It may include that part, and these.
PARTS = {
    "apps/common/": [],
    "apps/examples/": PUBLIC,
    "apps/info/": [*PUBLIC, "apps/common/*"],
    "apps/testpmd/": [*PUBLIC, "apps/common/*"],
    "api/include/": [],
    "api/hccl/": FACADE,
    "api/nccl/": FACADE,
    "api/realm/": FACADE,
    "api/stream/gds/": FACADE,
    "api/comm/": INTERFACE,
    "api/core/": INTERFACE,
    "api/raw/": INTERFACE,
    "api/stream/": INTERFACE,
    "drivers/builtin.c": [*DRIVER, "drivers/*"],
    **{f"drivers/{name}/": DRIVER for name in ("cuda", "dpdk", "self", "shm", "tcp", "verbs")},
    "engine/base/": [],
    "engine/driver": DRIVER,
    "engine/memory/": LANE,
    "engine/progress/": LANE,
    "engine/protocol/": LANE,
    "engine/setup/": [*LANE, "engine/protocol/*"],
    "engine/telemetry/": ["engine/*"],
    "engine/engine.": ["engine/*"],
}
SEARCHED = (".", "api/include", "apps/common", "apps/testpmd", "apps/info")


def includes_of(root, file):
    """The project's own headers that the file names, as paths from the root."""
    text = (root / file).read_text()
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        candidates = (root / folder / name for folder in (Path(file).parent, *SEARCHED))
        if found := next(filter(Path.is_file, candidates), None):
            yield str(found.resolve().relative_to(root.resolve()))


def wrong_includes(root, file):
    part = next((part for part in PARTS if file.startswith(part)), None)
    assert part, f"{file} is in no part; add its folder to PARTS"
    allowed = [f"{part}*", *PARTS[part]]
    return [
        f"{file} includes {header}"
        for header in includes_of(root, file)
        if not any(fnmatch(header, pattern) for pattern in allowed)
    ]


@case(["api", "apps", "drivers", "engine"])
def includes_run_one_way(folder):
    paths = (SOURCE_ROOT / folder).rglob("*.[ch]*")
    files = [str(path.relative_to(SOURCE_ROOT)) for path in paths]
    wrong = [line for file in files for line in wrong_includes(SOURCE_ROOT, file)]
    assert files and not wrong, "\n".join(wrong)


@case(
    [
        ("apps/info/a.c", "engine/base/log.h"),
        ("api/hccl/a.c", "engine/base/log.h"),
        ("api/stream/gds/a.c", "api/stream/queue.h"),
        ("api/raw/a.c", "drivers/tcp/tcp.h"),
        ("drivers/shm/a.c", "../tcp/tcp.h"),
        ("drivers/shm/a.c", "engine/progress/lane.h"),
        ("engine/base/a.c", "engine/driver.h"),
        ("engine/protocol/a.c", "engine/setup/setup.h"),
    ]
)
def a_wrong_include_is_found(mistake):
    file, name = mistake
    source = SCRATCH / file
    header = (source.parent if name.startswith("..") else SCRATCH) / name
    for path in (source, header):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{name}"\n')
    assert wrong_includes(SCRATCH, file)


main()
