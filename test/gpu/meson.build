cuda_dependencies = [cuda_headers]

# NCCL_OOB_NET_ENABLE came with 2.23, so an older NCCL counts as none.
has_cuda = get_option('cuda').require(
  cc.compiles('#include <nccl.h>\n_Static_assert(NCCL_VERSION_CODE >= 22300, "");',
    dependencies: cuda_headers, name: 'nccl.h of 2.23 or later, with CUDA\'s headers'),
  error_message: 'CUDA and NCCL 2.23 or later are not installed; -Dcudadir says where to look',
).allowed()
foreach name : has_cuda ? ['cudart', 'nccl'] : []
  library = cc.find_library(name, dirs: [cuda_root / 'lib64', cuda_root / 'lib'],
    required: get_option('cuda'))
  has_cuda = has_cuda and library.found()
  cuda_dependencies += library
endforeach
summary('cuda', has_cuda, bool_yn: true, section: 'Optional tests')

# CUDA's driver wants addresses that AddressSanitizer has taken.
gpu_test_options = {'suite': ['gpu', 'unsanitized'], 'protocol': 'tap', 'is_parallel': false}

if has_cuda
  under_nccl = executable('under_nccl', 'cases.c', 'pair.c', 'ranks.c',
    include_directories: root_include,
    dependencies: cuda_dependencies,
  )
  test('under_nccl', under_nccl, args: nccl_plugin, timeout: 1800, kwargs: gpu_test_options)
else
  test('under_nccl', find_program('echo'), args: '1..0 # SKIP built without CUDA and NCCL',
    kwargs: gpu_test_options)
endif

nvcc = find_program(cuda_root / 'bin/nvcc', required: false)
bin2c = find_program(cuda_root / 'bin/bin2c', required: false)
# The PTX serves every other GPU from sm_80 on.
nvcc_command = [nvcc, '--fatbin', '--Werror=all-warnings', '-o', '@OUTPUT@', '@INPUT@',
  '--generate-code=arch=compute_80,code=[sm_80,compute_80]',
  '--generate-code=arch=compute_90,code=sm_90']
bin2c_command = [bin2c, '--const', '--type', 'longlong', '--name', 'kernels_image', '@INPUT@']

subdir('gds')
subdir('cases')

if has_cuda and 'mpich' in gds_gpu_programs
  pack_parts = [nccl_plugin, under_nccl, on_gpu] + gds_gpu_programs['mpich']
  alias_target('gpu-pack-parts', pack_parts)
  test('gpu-pack', python,
    args: files('test_pack.py'),
    env: apps_environment + {
      'PYTHONPATH': meson.project_source_root() / 'test/apps',
      'TEST_CUDA_ROOT': cuda_root,
    },
    depends: [pack_parts, gds_stand_in_programs['cases-mpich'], gds_stand_in_programs['bench-mpich']],
    protocol: 'tap',
    suite: ['apps', 'unsanitized'],
    is_parallel: false,
    timeout: 240,
  )
endif
