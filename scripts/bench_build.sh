# shellcheck shell=bash
# Part of ./run: the benchmarks' programs. test/bench/test_bench.py runs these compile lines too.

# build_program PROGRAM ARGUMENT...
build_program() {
	cc -O2 -D_GNU_SOURCE -o "$@"
}

# build_workload PROGRAM ARGUMENT...
build_workload() {
	build_program "$1" -flto test/bench/measure.c "${@:2}"
}

# build_on_weft DIRECTORY FLAG...
build_on_weft() {
	local out=$1 sources=test/bench weft=("${@:2}")
	build_program "$out/idle" $sources/{idle,pair}.c "${weft[@]}"
	weft=("$sources"/{pair,on_weft}.c "${weft[@]}")
	build_program "$out/crowd" $sources/crowd.c "${weft[@]}"
	build_program "$out/inbox" $sources/inbox.c "${weft[@]}"
	build_program "$out/kv_transfer" $sources/kv_transfer.c "${weft[@]}" -lhccd
	build_program "$out/stall" $sources/{stall,peer_raw}.c "${weft[@]}" -pthread
	build_workload "$out/peer_weft" $sources/{workloads,messages,peer_weft}.c "${weft[@]}"
	build_workload "$out/sum_weft" $sources/{all_reduce,messages,peer_weft}.c "${weft[@]}"
	build_workload "$out/rma_weft" $sources/{one_sided,{peer,rma}_weft}.c "${weft[@]}"
	build_workload "$out/tails_weft" $sources/{tails,messages,peer_weft}.c "${weft[@]}"
	build_workload "$out/bystanders" $sources/{bystanders,messages,peer_raw}.c "${weft[@]}"
	build_workload "$out/matching" $sources/{matching,messages,peer_weft}.c "${weft[@]}"
	build_workload "$out/crowded_weft" $sources/{crowded_sum,peer_weft}.c "${weft[@]}"
	build_workload "$out/peer_raw" $sources/{nccl_workloads,messages,peer_raw}.c "${weft[@]}"
	build_workload "$out/peer_nccl" $sources/{nccl_workloads,messages,pair,peer_nccl}.c -I. \
		-ldl "-Wl,-rpath,$out/weft/lib"
}

# build_on_ucx DIRECTORY FLAG...
build_on_ucx() {
	local out=$1 sources=test/bench ucx=(test/bench/{pair,peer_ucp}.c "${@:2}")
	build_workload "$out/peer_ucp" $sources/{workloads,messages}.c "${ucx[@]}"
	build_workload "$out/tails_ucp" $sources/{tails,messages}.c "${ucx[@]}"
	build_workload "$out/rma_ucp" $sources/{one_sided,rma_ucp}.c "${ucx[@]}"
}

# build_on_mpi DIRECTORY FLAG...
build_on_mpi() {
	local out=$1 sources=test/bench mpi=(test/bench/peer_mpi.c "${@:2}")
	build_workload "$out/peer_mpi" $sources/{workloads,messages}.c "${mpi[@]}"
	build_workload "$out/crowded_mpi" $sources/{crowded_sum,pair}.c "${mpi[@]}"
	build_workload "$out/sum_mpi" $sources/{all_reduce,messages}.c "${mpi[@]}"
}

# weft is installed first, so that its adapter is built as any outside program would be.
build_benchmarks() {
	local out=$1 weft ucx mpi
	configure "$out/build" --prefix "$out/weft" --libdir lib
	compile "$out/build"
	quietly meson install -C "$out/build" --no-rebuild
	read -ra weft <<<"$(PKG_CONFIG_PATH=$out/weft/lib/pkgconfig pkg-config --cflags --libs weft)"
	read -ra ucx <<<"$(peer_pkg_config --cflags --libs ucx) -lucs"
	read -ra mpi <<<"$(peer_pkg_config --cflags --libs ompi-c)"
	build_program "$out/floor" test/bench/floor.c
	build_on_weft "$out" "${weft[@]}" "-Wl,-rpath,$out/weft/lib"
	build_on_ucx "$out" "${ucx[@]}" "-Wl,-rpath,${peer_prefix:?}/lib"
	build_on_mpi "$out" "${mpi[@]}" "-Wl,-rpath,$peer_prefix/lib"
}
