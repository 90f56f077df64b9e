# Benchmarks, never tests. They are compiled here so that they keep compiling; `./run bench` runs
# its own builds.
executable('peer_weft', 'workloads.c', 'peer_weft.c', dependencies: weft)
executable('idle', 'idle.c', dependencies: weft)
