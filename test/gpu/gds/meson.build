gds_gpu_programs = {}
if not (nvcc.found() and bin2c.found()) or gds_programs.keys().length() == 0
  test('gds-on-gpu', find_program('echo'), args: '1..0 # SKIP built without nvcc or MPI',
    kwargs: gpu_test_options)
  subdir_done()
endif

gds_fatbin = custom_target('gds_kernels.fatbin',
  input: 'kernels.cu',
  output: 'kernels.fatbin',
  depend_files: 'work.h',
  command: nvcc_command,
)
gds_image = custom_target('gds_kernels_image.c',
  input: gds_fatbin,
  output: 'kernels_image.c',
  command: bin2c_command,
  capture: true,
)
gds_kernels = static_library('gds-kernels', 'kernels.c', gds_image,
  dependencies: [gds_without_mpi, cuda_headers])

foreach mpi, parts : gds_programs
  cases = executable(f'gds_cases_@mpi@', link_whole: gds_kernels, dependencies: parts['cases'])
  bench = executable(f'gds_bench_@mpi@', link_whole: gds_kernels, dependencies: parts['bench'])
  gds_gpu_programs += {mpi: [cases, bench]}
  driver = mpi == 'openmpi' ? 'shm' : 'tcp'
  test(f'gds-on-gpu-@mpi@-@driver@', under_mpi, args: [mpi, '2', cases],
    env: harness_drivers[driver], timeout: 1800, kwargs: gpu_test_options)
  if mpi == 'mpich'
    test('gds-on-gpu-kernel', under_mpi, args: [mpi, '2', cases, gds_kernel_sample],
      env: harness_drivers['shm'] + gds_variants['kernel'], timeout: 1800, kwargs: gpu_test_options)
  endif
  test(f'gds-bench-on-gpu-@mpi@', under_mpi, args: [mpi, mpi == 'openmpi' ? '2' : '1', bench, '20'],
    env: harness_drivers['shm'], timeout: 1800, kwargs: gpu_test_options)
endforeach
