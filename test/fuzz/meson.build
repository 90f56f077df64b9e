if not (has_verbs and dpdk.found())
  subdir_done()
endif

fuzz_targets = [
  'config_values',
  'dpdk_packets',
  'frames',
  'handshake',
  'nccl_handles',
  'pmi_replies',
  'rank_tables',
  'shm_rings',
]
fuzz_sources = [
  'cable.c',
  'estate.c',
  'exchanges.c',
  'input.c',
  'mischief.c',
  'pair.c',
  'payload.c',
  'relay.c',
  'script.c',
  'stock.c',
  'tap.c',
  'target.c',
  'traffic.c',
  'verbs_blobs.c',
  'world.c',
]
foreach name : fuzz_targets
  fuzz_sources += name + '.c'
endforeach

# test/fuzz/world.c takes these calls.
fuzz_wraps = []
foreach call : ['clock_gettime', 'close', 'getentropy', 'ppoll', 'timerfd_create', 'timerfd_settime']
  fuzz_wraps += '-Wl,--wrap=' + call
endforeach

fuzz_args = [
  '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  '-Wno-missing-field-initializers', # a move in a seed names only the arguments that it uses
]
fuzzing = declare_dependency(
  link_whole: static_library('fuzz-targets', fuzz_sources,
    c_args: fuzz_args,
    objects: nccl_core.extract_objects('handle.c', 'log.c'),
    dependencies: weft_internals,
  ),
  link_args: fuzz_wraps,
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
