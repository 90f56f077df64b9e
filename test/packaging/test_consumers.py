"""Outside projects that find weft through CMake, or build it as a Meson subproject."""

import shutil

from harness import BUILD_ROOT, SCRATCH, SOURCE_ROOT, Process, case, main
from support import copy_source, run_long

SUM = "sum 1 came back from rank 0\n"


def new_project(name, build_file, text):
    project = SCRATCH / name
    project.mkdir()
    (project / build_file).write_text(text)
    for example in ("comm.c", "kv_cache.c"):
        shutil.copy(SOURCE_ROOT / "apps/examples" / example, project)
    return project


@case()
def cmake_finds_a_tree_that_has_been_moved():
    staged = SCRATCH / "staged"
    run_long("meson", "install", "-C", BUILD_ROOT, "--no-rebuild", "--destdir", staged)
    prefix = next(staged.rglob("bin")).parent.rename(SCRATCH / "moved here")
    text = """
        cmake_minimum_required(VERSION 3.10)
        project(outside C)
        find_package(weft 99 QUIET)
        if(weft_FOUND)
          message(FATAL_ERROR "it claims to be a later release")
        endif()
        find_package(weft 0.1 REQUIRED)
        add_executable(comm comm.c)
        target_link_libraries(comm weft::weft)
        add_executable(kv_cache kv_cache.c)
        target_link_libraries(kv_cache weft::hccl weft::gds)
    """
    project = new_project("with-cmake", "CMakeLists.txt", text)
    run_long("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_long("cmake", "--build", project / "build")
    assert Process(project / "build/comm").finish().stdout == SUM
    assert "usage" in Process(project / "build/kv_cache").finish(2).stderr
    assert (
        Process(prefix / "bin/weft-testpmd", "--pair", "--count", 5, "--json").report()["messages"]
        == 5
    )


@case()
def meson_builds_it_from_a_git_url():
    origin = copy_source(SCRATCH / "origin")
    git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Copy the source"]):
        Process(*git, *step).finish()
    text = """
        project('outside', 'c')
        executable('comm', 'comm.c', dependencies: dependency('weft', version: '>= 0.1'))
    """
    project = new_project("with-meson", "meson.build", text)
    (project / "subprojects").mkdir()
    manual = (SOURCE_ROOT / "docs/installing.md").read_text()
    wrap = manual.partition("```ini\n")[2].partition("```")[0].replace("URL", origin.as_uri())
    (project / "subprojects/weft.wrap").write_text(wrap)
    run_long("meson", "setup", "--force-fallback-for=weft", project / "build", project)
    run_long("ninja", "-C", project / "build")
    assert Process(project / "build/comm").finish().stdout == SUM
    assert not list((project / "build").rglob("weft-testpmd"))


main()
