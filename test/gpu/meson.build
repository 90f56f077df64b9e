cuda_root = get_option('cudadir')
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_root / 'include'])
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
  test('under_nccl',
    executable('under_nccl', 'cases.c', 'pair.c', 'ranks.c',
      include_directories: root_include,
      dependencies: cuda_dependencies,
    ),
    args: nccl_plugin,
    timeout: 1800,
    kwargs: gpu_test_options,
  )
else
  test('under_nccl', find_program('echo'), args: '1..0 # SKIP built without CUDA and NCCL',
    kwargs: gpu_test_options)
endif
