# It is alone in this folder, so that LD_LIBRARY_PATH can select it for a program that is not linked
# to it.
cuda_stand_in_dir = meson.current_build_dir()
cuda_stand_in_library = shared_library('cuda',
  'calls.c',
  'capture.c',
  'context.c',
  'device.c',
  'dma_buf.c',
  'errors.c',
  'launch.c',
  'memory.c',
  'pointer.c',
  'queue.c',
  'ranges.c',
  'steps.c',
  'stream.c',
  'symbols.c',
  soversion: '1',
  gnu_symbol_visibility: 'hidden',
  include_directories: root_include,
  dependencies: [cuda_headers, threads],
)
cuda_stand_in = declare_dependency(
  link_with: cuda_stand_in_library,
  include_directories: root_include,
  dependencies: cuda_headers,
)
