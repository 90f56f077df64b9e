"""Long commands, and copies of the source that a case may delete."""

import shutil

from harness import SOURCE_ROOT, Process

BUILD_SECONDS = 800
SOURCES = ("api", "apps", "config", "docs", "drivers", "engine", "packaging", "scripts")
FILES = ("meson.build", "meson_options.txt", "run")


def run_long(*command, **settings):
    process = Process(*command, **settings)
    process.popen.wait(BUILD_SECONDS)
    return process.finish()


def copy_source(folder):
    for name in SOURCES:
        shutil.copytree(SOURCE_ROOT / name, folder / name)
    for name in FILES:
        shutil.copy(SOURCE_ROOT / name, folder)
    return folder
