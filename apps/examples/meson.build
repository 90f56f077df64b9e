examples = [
  executable('raw', 'raw.c', dependencies: weft),
  executable('comm', 'comm.c', dependencies: weft),
  executable('paged', 'paged.c', dependencies: weft),
  executable('kv_cache', 'kv_cache.c', dependencies: hccd),
]

if add_languages('cpp', required: get_option('tests'), native: false)
  examples += executable('event_loop', 'event_loop.cpp', dependencies: [weft, threads])
endif
