project('weft', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=c11',
    'cpp_std=c++17',
    'warning_level=2',
    'buildtype=debugoptimized',
    'b_lto=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wvla', '-Wformat=2', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-Wno-unused-parameter', language: 'c')
# The data path updates pairs of pointers. Packing them into vectors only lengthens it.
add_project_arguments(
  cc.get_supported_arguments('-fno-tree-slp-vectorize', '-fno-semantic-interposition'),
  language: 'c')
if cc.sizeof('void *') != 8
  error('weft needs a 64-bit target: its handles are 64-bit values')
endif

root_include = include_directories('.')
public_include = include_directories('api/include')
threads = dependency('threads')
python = find_program('python3')

subdir('engine')
subdir('drivers')
subdir('api')
# A project that has weft as a subproject wants its library.
libedit = dependency('libedit', required: get_option('tools').disable_auto_if(meson.is_subproject()))
has_tools = libedit.found()
summary('weft-testpmd and weft-info', has_tools, bool_yn: true, section: 'Tools')
if has_tools
  subdir('apps')
endif
subdir('config')
subdir('packaging')
if get_option('tests')
  subdir('test')
endif
