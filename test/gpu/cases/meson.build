if not (has_cuda_driver and nvcc.found() and bin2c.found())
  test('on_gpu', find_program('echo'), args: '1..0 # SKIP built without nvcc',
    kwargs: gpu_test_options)
  subdir_done()
endif

kernels_fatbin = custom_target('kernels.fatbin',
  input: '../kernels.cu',
  output: 'kernels.fatbin',
  command: nvcc_command,
)
kernels_image = custom_target('kernels_image.c',
  input: kernels_fatbin,
  output: 'kernels_image.c',
  command: bin2c_command,
  capture: true,
)

on_gpu = executable('on_gpu', 'launch.c', 'libcuda.c', kernels_image, cuda_case_sources,
  dependencies: [harness, cuda_headers, cc.find_library('dl', required: false)],
)
foreach driver, settings : harness_drivers
  test(f'on_gpu-@driver@', on_gpu,
    env: settings + ['CMOCKA_MESSAGE_OUTPUT=TAP', 'CUDA_MODULE_LOADING=EAGER'],
    timeout: 1800,
    kwargs: gpu_test_options,
  )
endforeach
