driver_sources = files(
  'builtin.c',
  'self/self.c',
  'shm/filler.c',
  'shm/link.c',
  'shm/segment.c',
  'shm/setup.c',
  'shm/single_copy.c',
  'shm/socket.c',
  'shm/views.c',
  'tcp/acknowledge.c',
  'tcp/link.c',
  'tcp/receive.c',
  'tcp/send.c',
)
driver_flags = []
driver_dependencies = []

# Only the header is needed to build: the library is loaded at run time.
has_verbs = cc.has_header_symbol('infiniband/verbs.h', 'ibv_is_fork_initialized',
  required: get_option('verbs'))
if has_verbs
  driver_sources += files(
    'verbs/address.c',
    'verbs/atomics.c',
    'verbs/buffers.c',
    'verbs/credit.c',
    'verbs/errand.c',
    'verbs/fabric.c',
    'verbs/gpu.c',
    'verbs/hub.c',
    'verbs/hub_poll.c',
    'verbs/library.c',
    'verbs/link.c',
    'verbs/link_setup.c',
    'verbs/loopback.c',
    'verbs/pairing.c',
    'verbs/parley.c',
    'verbs/parley_call.c',
    'verbs/pins.c',
    'verbs/pipe.c',
    'verbs/port.c',
    'verbs/qp.c',
    'verbs/receive.c',
    'verbs/roster.c',
    'verbs/send.c',
    'verbs/threshold.c',
    'verbs/verbs.c',
  )
  driver_flags += '-DHAVE_VERBS'
  driver_dependencies += cc.find_library('dl', required: false)
endif
summary('verbs', has_verbs, bool_yn: true, section: 'Optional drivers')

dpdk = dependency('libdpdk', version: '>= 22.11', required: get_option('dpdk'),
  include_type: 'system')
dpdk_transport_sources = files(
  'dpdk/transport/carrier.c',
  'dpdk/transport/checksum.c',
  'dpdk/transport/congestion.c',
  'dpdk/transport/datagram.c',
  'dpdk/transport/neighbour.c',
  'dpdk/transport/records.c',
  'dpdk/transport/stream.c',
  'dpdk/transport/stream_receive.c',
  'dpdk/transport/stream_recover.c',
  'dpdk/transport/stream_send.c',
)
# Only these include DPDK's headers. They become a module, which api/meson.build puts beside libweft.
dpdk_module_sources = files(
  'dpdk/ethdev/burst.c',
  'dpdk/ethdev/eal.c',
  'dpdk/ethdev/find.c',
  'dpdk/ethdev/module.c',
  'dpdk/ethdev/port.c',
)
if dpdk.found()
  driver_sources += dpdk_transport_sources + files(
    'dpdk/dpdk.c',
    'dpdk/hub.c',
    'dpdk/keeper.c',
    'dpdk/library.c',
    'dpdk/link.c',
    'dpdk/parley.c',
    'dpdk/port.c',
    'dpdk/queue.c',
    'dpdk/trial.c',
  )
  driver_flags += '-DHAVE_DPDK'
  driver_dependencies += cc.find_library('dl', required: false)
endif
summary('dpdk', dpdk.found(), bool_yn: true, section: 'Optional drivers')

# Only the headers are needed to build: the library is loaded at run time.
cuda_root = get_option('cudadir')
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_root / 'include'])
has_cuda_driver = get_option('cuda').require(
  cc.compiles('#include <cudaTypedefs.h>\n_Static_assert(CUDA_VERSION >= 12000, "");',
    dependencies: cuda_headers, name: 'cuda.h of CUDA 12.0 or later'),
  error_message: 'the CUDA toolkit, 12.0 or later, is not installed; -Dcudadir says where to look',
).allowed()
if has_cuda_driver
  driver_sources += files('cuda/cuda.c', 'cuda/library.c', 'cuda/memory.c', 'cuda/stream.c')
  driver_dependencies += [cuda_headers, cc.find_library('dl', required: false)]
else
  driver_sources += files('cuda/absent.c')
  message('Without the CUDA toolkit, GPU memory and CUDA streams are left out')
endif
summary('cuda', has_cuda_driver, bool_yn: true, section: 'Optional drivers')
