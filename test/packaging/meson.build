# They build weft afresh, so a sanitizer would add nothing.
foreach name : ['abi', 'consumers', 'deb', 'nccl_pack', 'readme']
  test(name, python,
    args: files('test_' + name + '.py'),
    env: apps_environment + {
      'PYTHONPATH': meson.project_source_root() / 'test/apps',
      'CUDA_HOME': cuda_root,
    },
    protocol: 'tap',
    suite: ['packaging', 'unsanitized'],
    is_parallel: false,
    timeout: 900,
  )
endforeach
