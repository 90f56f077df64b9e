cuda_headers = declare_dependency(compile_args: ['-isystem', get_option('cudadir') / 'include'])
if not (get_option('cuda').allowed() and cc.has_header('cuda.h', dependencies: cuda_headers))
  cuda_stand_in = dependency('', required: false)
  subdir_done()
endif

subdir('stand_in')

test('cuda-stand-in',
  executable('stand_in_rules', 'stand_in_rules.c', dependencies: [harness, cuda_stand_in]),
  env: ['CMOCKA_MESSAGE_OUTPUT=TAP'], suite: 'cuda', kwargs: harness_test_options)
