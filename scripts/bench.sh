# shellcheck shell=bash
# Part of ./run: the reference workloads over weft, UCX and Open MPI.

# weft is installed first, so that its adapter is built as any outside program would be.
build_benchmarks() {
	local out=$1 sources=test/bench weft ucx mpi
	configure "$out/build" --prefix "$out/weft" --libdir lib
	compile "$out/build"
	quietly meson install -C "$out/build" --no-rebuild
	read -ra weft <<<"$(PKG_CONFIG_PATH=$out/weft/lib/pkgconfig pkg-config --cflags --libs weft)"
	read -ra ucx <<<"$(peer_pkg_config --cflags --libs ucx) -lucs"
	read -ra mpi <<<"$(peer_pkg_config --cflags --libs ompi-c)"
	weft+=("-Wl,-rpath,$out/weft/lib")
	ucx+=("-Wl,-rpath,${peer_prefix:?}/lib")
	mpi+=("-Wl,-rpath,$peer_prefix/lib")
	cc -O2 -o "$out/floor" $sources/floor.c
	cc -O2 -o "$out/idle" $sources/idle.c "${weft[@]}"
	cc -O2 -flto -o "$out/peer_weft" $sources/{workloads,peer_weft}.c "${weft[@]}"
	cc -O2 -flto -o "$out/peer_ucp" $sources/{workloads,peer_ucp}.c "${ucx[@]}"
	cc -O2 -flto -o "$out/peer_mpi" $sources/{workloads,peer_mpi}.c "${mpi[@]}"
}

# Sets `isolated` to a command prefix. Open MPI 5 listens on every interface, and refuses to put
# its out-of-band traffic on lo while there is any other, so it takes a network namespace.
keep_peers_on_loopback() {
	export UCX_NET_DEVICES=lo OMPI_MCA_btl_tcp_if_include=lo
	if open_mpi_is_4; then
		export OMPI_MCA_oob_tcp_if_include=lo
	fi
	isolated=(unshare --net)
	[[ $EUID -eq 0 ]] || isolated+=(--map-root-user)
	isolated+=(sh -c 'ip link set lo up && exec "$@"' sh)
	if ! "${isolated[@]}" true 2>/dev/null; then
		say "no network namespace can be made, so Open MPI will listen on every interface"
		isolated=()
	fi
}

open_mpi_is_4() {
	[[ $(peer_pkg_config --modversion ompi-c) == 4.* ]]
}

print_versions() {
	echo "weft $(PKG_CONFIG_PATH=weft/lib/pkgconfig pkg-config --modversion weft)"
	echo "UCX $(peer_pkg_config --modversion ucx)"
	echo "Open MPI $(peer_pkg_config --modversion ompi-c)"
	cc --version | sed -n 1p
	sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo
}

# compare_driver DRIVER ROUNDS
compare_driver() {
	local driver=$1 ucx tuning btl mpirun figures
	if [[ $driver == shm ]]; then
		ucx="UCX_TLS=sm,self"
		tuning="UCX_RNDV_THRESH=inf"
		btl=sm
		! open_mpi_is_4 || btl=vader
	else
		ucx="UCX_TLS=tcp"
		tuning="UCX_TCP_TX_SEG_SIZE=1M UCX_TCP_RX_SEG_SIZE=1M"
		btl=tcp
	fi
	printf -v mpirun '%q -n 2 --bind-to core' "$peer_prefix/bin/mpirun"
	printf -v figures 'python3 %q' "${root:?}/test/bench/testpmd_figures.py"
	printf '\n## %s\n' "$driver"
	WEFT_ENGINE_DRIVERS=$driver "${isolated[@]}" "$root/test/bench/compare" --rounds "$2" \
		--subject weft --subject testpmd-busy \
		"weft=./peer_weft" \
		"testpmd-busy=WEFT_ENGINE_POLL=busy $figures weft/bin/weft-testpmd" \
		"ucx=$ucx ./peer_ucp" \
		"ucx-tuned=$ucx $tuning ./peer_ucp" \
		"ompi=$mpirun --mca pml ob1 --mca btl self,$btl ./peer_mpi"
	echo
	WEFT_ENGINE_DRIVERS=$driver ./idle
}

run_bench() {
	local driver drivers=(shm tcp) rounds=5
	while [[ $# -gt 0 ]]; do
		case $1 in
		shm | tcp) drivers=("$1") ;;
		--rounds=*) rounds=${1#*=} ;;
		--rounds) rounds=${2:-} && [[ $# -gt 1 ]] && shift ;;
		*) bad_usage "bench: unknown argument '$1'" ;;
		esac
		shift
	done
	[[ $rounds =~ ^[1-9][0-9]*$ ]] || bad_usage "--rounds needs a whole number from 1 up"
	install_for_build iproute2
	install_peers
	build_benchmarks "${build:?}/bench"
	cd "$build/bench" || return
	keep_peers_on_loopback
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_LOG_FILE=stderr
	print_versions
	printf '\n## floor\n\n'
	./floor
	for driver in "${drivers[@]}"; do
		compare_driver "$driver" "$rounds"
	done
}
