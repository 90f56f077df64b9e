api_sources = files(
  'comm/agree.c',
  'comm/algorithms/alltoall.c',
  'comm/algorithms/blocks.c',
  'comm/algorithms/distribute.c',
  'comm/algorithms/reduce.c',
  'comm/collectives.c',
  'comm/collectives_blocking.c',
  'comm/combine.c',
  'comm/comm.c',
  'comm/job/card.c',
  'comm/job/detect.c',
  'comm/job/pmi.c',
  'comm/job/root.c',
  'comm/job/variables.c',
  'comm/job/waiting.c',
  'comm/local_ranks.c',
  'comm/messages.c',
  'comm/one_sided.c',
  'comm/rank_table/document.c',
  'comm/rank_table/field.c',
  'comm/rank_table/forms.c',
  'comm/rank_table/groups.c',
  'comm/rank_table/nodes.c',
  'comm/rank_table/roster.c',
  'comm/rank_table/servers.c',
  'comm/rank_table/table.c',
  'comm/split.c',
  'comm/window.c',
  'core/arguments.c',
  'core/config.c',
  'core/cq.c',
  'core/engine.c',
  'core/gpu.c',
  'core/library.c',
  'core/memory.c',
  'core/one_sided.c',
  'core/port.c',
  'core/region.c',
  'core/request.c',
  'core/transfer.c',
  'raw/address.c',
  'raw/conn.c',
  'raw/listener.c',
  'raw/one_sided.c',
  'stream/beacon.c',
  'stream/command.c',
  'stream/directory.c',
  'stream/enqueue.c',
  'stream/ledger.c',
  'stream/messages.c',
  'stream/notify.c',
  'stream/operations.c',
  'stream/queue.c',
  'stream/shipment.c',
  'stream/stream.c',
  'stream/transfers.c',
)

# Only the headers are needed to build: the library is loaded at run time.
pmix = dependency('pmix', required: get_option('pmix'), include_type: 'system')
api_sources += files(pmix.found() ? 'comm/job/pmix.c' : 'comm/job/pmix_absent.c')
jansson = dependency('jansson', version: '>= 2.11')
api_dependencies = [
  pmix.partial_dependency(compile_args: true, includes: true),
  cc.find_library('dl', required: false),
  jansson,
]
summary('pmix', pmix.found(), bool_yn: true, section: 'Launchers')

version_flag = '-DWEFT_VERSION="@0@"'.format(meson.project_version())
whole_library = static_library('weft-whole', engine_sources, driver_sources, api_sources,
  c_args: [version_flag, '-fopenmp-simd'] + driver_flags,
  include_directories: public_include,
  dependencies: [base] + driver_dependencies + api_dependencies,
  gnu_symbol_visibility: 'hidden',
)

# For unit tests, which reach behind the public interface.
weft_internals = declare_dependency(
  link_with: whole_library,
  include_directories: public_include,
  dependencies: base,
)

# Never unloaded: threads that have called in keep a destructor that points here.
libweft = shared_library('weft',
  link_whole: whole_library,
  dependencies: base,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'weft.map', '-Wl,-z,nodelete'],
  link_depends: 'weft.map',
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
weft = declare_dependency(link_with: libweft, include_directories: public_include)
meson.override_dependency('weft', weft)

# libweft looks for it in its own folder. EAL's threads never end, so neither is it unloaded.
if dpdk.found()
  shared_module('weft-dpdk', dpdk_module_sources,
    c_args: version_flag,
    include_directories: root_include,
    dependencies: dpdk,
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,-z,nodelete',
    install: true,
  )
endif

install_subdir('include/weft', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'weft',
  description: 'Kernel-bypass communication engine',
  libraries: ['-L${libdir}', '-lweft'],
)

subdir('hccl')
subdir('nccl')
subdir('realm')
subdir('stream/gds')
