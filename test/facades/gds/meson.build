dl = cc.find_library('dl', required: false)
gds_without_mpi = declare_dependency(
  compile_args: '-DGDS_COMMS_NO_MPI',
  include_directories: root_include,
  dependencies: [weft_gds, dl],
)

other_mpi = shared_library('mpi', 'other_mpi.c', c_args: '-Wno-missing-prototypes',
  soversion: '12')
gds_on_host = executable('on_host', 'finding_mpi.c', 'joining.c', 'on_host.c',
  c_args: '-DOTHER_MPI="@0@"'.format(other_mpi.full_path()),
  dependencies: [harness, gds_without_mpi],
)
foreach driver, settings : harness_drivers
  test(f'gds-host-@driver@', gds_on_host, env: settings + ['CMOCKA_MESSAGE_OUTPUT=TAP'],
    depends: other_mpi, suite: 'facades', kwargs: harness_test_options)
endforeach

# test/gpu links the same programs with real kernels.
gds_programs = {}
under_mpi = find_program('under-mpi')
if not has_cuda_driver
  subdir_done()
endif

gds_dir = meson.project_source_root() / 'test/gpu/gds'
gds_parts = {}
foreach part, names : {
  'device': ['device.c'],
  'halo': ['halo.c'],
  'bench': ['bench.c'],
  'cases': ['failure_cases.c', 'halo_cases.c', 'message_cases.c', 'order_cases.c', 'runner.c'],
}
  sources = []
  foreach name : names
    sources += gds_dir / name
  endforeach
  gds_parts += {
    part: static_library(f'gds-@part@', sources, dependencies: [gds_without_mpi, cuda_headers]),
  }
endforeach
host_kernels = static_library('gds-host-kernels', 'host_kernels.c',
  dependencies: [gds_without_mpi, cuda_stand_in])
counted_cases = static_library('gds-counted', 'counted_cases.c',
  dependencies: [gds_without_mpi, cuda_stand_in])

# The stand-in's streams need a CPU. On a host with two, this makes the progress thread yield to them.
stand_in_settings = ['WEFT_ENGINE_THREADS=2', 'WEFT_ENGINE_CPUS=none']

gds_on_stand_in = executable('on_stand_in', 'joining.c', 'on_stand_in.c',
  link_with: [gds_parts['device'], host_kernels],
  dependencies: [harness, gds_without_mpi, cuda_stand_in],
)
foreach driver, settings : harness_drivers
  env = settings + stand_in_settings + ['CMOCKA_MESSAGE_OUTPUT=TAP']
  test(f'gds-streams-@driver@', gds_on_stand_in, args: '--unthreaded', env: env, suite: 'facades',
    kwargs: harness_test_options)
  test(f'gds-threads-@driver@', gds_on_stand_in, args: '--threaded', env: env,
    suite: ['facades', 'threads'], kwargs: harness_test_options)
endforeach

gds_stand_in_programs = {}
foreach mpi, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  library = dependency(package, required: get_option('cuda'), include_type: 'system')
  if not library.found()
    continue
  endif
  needs = [weft_gds, library, cuda_headers, dl]
  world = static_library(f'gds-world-@mpi@', gds_dir / 'world.c',
    include_directories: root_include, dependencies: needs)
  init_cases = static_library(f'gds-init-@mpi@', gds_dir / 'init_cases.c',
    include_directories: root_include, dependencies: needs)
  common = [gds_parts['device'], gds_parts['halo'], world]
  parts = {
    'cases': declare_dependency(link_whole: common + [gds_parts['cases'], init_cases],
      dependencies: needs),
    'bench': declare_dependency(link_whole: common + gds_parts['bench'], dependencies: needs),
  }
  gds_programs += {mpi: parts}
  foreach name, part : parts
    gds_stand_in_programs += {
      f'@name@-@mpi@': executable(f'gds_@name@_@mpi@',
        link_whole: [host_kernels] + (name == 'cases' ? [counted_cases] : []),
        dependencies: [part, cuda_stand_in]),
    }
  endforeach
endforeach

# The other cases hold a stream at a gate while they queue more than a short queue takes.
tight_queue = ['CUDA_STAND_IN_SHARED_QUEUE=1', 'CUDA_STAND_IN_QUEUE_DEPTH=3']
gds_variants = {'tight': tight_queue, 'kernel': ['WEFT_CUDA_COPY_KERNEL=yes']}
gds_kernel_sample = ['halo_by_prepare_*', 'every_kind_*', 'a_subrange_*', 'a_short_*',
  'an_oversized_*', 'a_receive_lands_*', 'the_deadline_frees_*', 'finalize_*']
foreach run : [
  ['cases', 'openmpi', '2', 'shm', []],
  ['cases', 'mpich', '3', 'tcp', ['[!c]*']], # all but the counted ones,
  ['cases', 'mpich', '2', 'shm', ['*halo_by_*', 'wide_*', 'a_rejected_*'], 'tight'],
  ['cases', 'openmpi', '4', 'tcp', ['*halo_by_*', 'peers_are_*'], 'tight'],
  ['cases', 'mpich', '2', 'shm', gds_kernel_sample, 'kernel'],
  ['bench', 'openmpi', '1', 'shm', ['3']],
  ['bench', 'mpich', '2', 'shm', ['3']],
]
  if run[1] in gds_programs
    name = '-'.join(['gds', run[0], run[1], run[2], run[3]]) + (run.length() > 5 ? '-' + run[5] : '')
    test(name, under_mpi,
      args: [run[1], run[2], gds_stand_in_programs[run[0] + '-' + run[1]], run[4]],
      env: harness_drivers[run[3]] + stand_in_settings + gds_variants.get(run.get(5, ''), []),
      suite: 'facades', kwargs: harness_test_options)
  endif
endforeach
