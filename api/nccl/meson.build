nccl_core = static_library('weft-nccl',
  'comm.c',
  'context.c',
  'devices.c',
  'directory.c',
  'environment.c',
  'filter.c',
  'handle.c',
  'legacy.c',
  'listener.c',
  'lock.c',
  'log.c',
  'memory.c',
  'request.c',
  'runtime.c',
  'survey.c',
  'transfer.c',
  c_args: ['-fno-plt', '-DHAS_CUDA_DRIVER=@0@'.format(has_cuda_driver.to_int())],
  include_directories: root_include,
  dependencies: [weft, threads],
  gnu_symbol_visibility: 'hidden',
)

# Never unloaded: a thread of the plugin's may still be closing the engine when NCCL calls dlclose().
plugin_options = {
  'link_whole': nccl_core,
  'include_directories': root_include,
  'dependencies': [weft, threads],
  'gnu_symbol_visibility': 'hidden',
  'link_args': [
    '-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map',
    '-Wl,-z,nodelete',
  ],
  'link_depends': 'plugin.map',
  'install': true,
  'install_rpath': '$ORIGIN',
}
nccl_plugin = shared_library('nccl-net-weft', 'nvidia.c', 'nvidia_properties.c',
  kwargs: plugin_options)
neuron_plugin = shared_library('nccom-net-weft', 'neuron.c', 'one_sided.c', kwargs: plugin_options)
