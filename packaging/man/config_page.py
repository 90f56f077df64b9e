"""Print weft.conf(5): its template, with the keys and their help from config/weft.conf."""

import re
import sys
from pathlib import Path


def as_roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def describe_keys(config: str) -> str:
    lines: list[str] = []
    help_text: list[str] = []
    for line in config.splitlines():
        if line.startswith("["):
            lines.append(f".SS {line}")
        elif re.match(r"#\w+ =", line):
            lines += [".TP", f"\\fB{as_roff(line[1:])}\\fR", *help_text]
        elif line.startswith("# "):
            help_text.append(as_roff(line[2:]))
        else:
            help_text = []
    return "\n".join(lines)


def main() -> None:
    template, config = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
    sys.stdout.write(template.replace("@KEYS@", describe_keys(config)))


if __name__ == "__main__":
    main()
