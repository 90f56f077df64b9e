fuzz_targets = ['config_values', 'nccl_handles', 'pmi_replies', 'rank_tables']
fuzz_sources = ['input.c', 'target.c', 'world.c']
foreach name : fuzz_targets
  fuzz_sources += name + '.c'
endforeach

fuzz_args = '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())
fuzzing = declare_dependency(
  link_whole: static_library('fuzz-targets', fuzz_sources,
    c_args: fuzz_args,
    objects: nccl_core.extract_objects('handle.c', 'log.c'),
    dependencies: weft_internals,
  ),
  link_args: ['-Wl,--wrap=clock_gettime', '-Wl,--wrap=getentropy'],
  dependencies: weft_internals,
)

# One program for all targets, since each link optimizes the whole library again.
fuzz_replay = executable('replay', 'replay.c', c_args: fuzz_args, dependencies: fuzzing)
foreach name : fuzz_targets
  test('fuzz-' + name, fuzz_replay,
    args: name,
    workdir: meson.current_build_dir(),
    protocol: 'tap',
    suite: 'fuzz',
    timeout: 120,
  )
endforeach

# Every build compiles the entry points. Only that of `./run fuzz` can link them.
fuzz_entry = static_library('fuzz-entry', 'libfuzzer.c', include_directories: root_include)
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('libfuzzer', link_whole: fuzz_entry, link_args: '-fsanitize=fuzzer',
    dependencies: fuzzing)
endif
