# shellcheck shell=bash
# Part of ./run: the reference workloads over weft, UCX, Open MPI, perftest and DPDK.

# A two-sided row, and weft's target as a multiple of the best peer's figure: on shm, then on tcp.
two_sided_targets=(
	"latency_8B              <= 1    0.95"
	"latency_4KiB            <= 0.9  0.95"
	"rate_8B                 >= 1.5  15"
	"bandwidth_64KiB         >= 1    1.1"
	"bandwidth_1MiB          >= 1.15 0.95"
	"deep_match_4096         <= 0.8  0.1"
	"wait_after_absence_8MiB <= 0.02 0.02"
)

# The NCCL plugin against the interface under it. raw-ordered shows how much of the gap is the
# price of ordered placement, which the plugin always asks for.
nccl_comparison=(
	--subject plugin
	--target "plugin:bandwidth_512KiB / raw:bandwidth_512KiB >= 0.95"
	--target "plugin:latency_8B / raw:latency_8B <= 1.2"
	"plugin=./peer_nccl" "raw=./peer_raw" "raw-ordered=BENCH_ORDERED=1 ./peer_raw"
)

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

# Sets `ucx_default` and `ucx_tuned` to the variables that put UCX on a driver's path.
choose_ucx_settings() {
	if [[ $1 == shm ]]; then
		ucx_default="UCX_TLS=sm,self"
		ucx_tuned="$ucx_default UCX_RNDV_THRESH=inf"
	else
		ucx_default="UCX_TLS=tcp"
		ucx_tuned="$ucx_default UCX_TCP_TX_SEG_SIZE=1M UCX_TCP_RX_SEG_SIZE=1M"
	fi
}

# compare DRIVER ROUNDS TITLE ARGUMENT...
compare() {
	local name=${3//[^[:alnum:] -]/}
	printf '\n## %s, %s\n' "$1" "$3"
	mkdir -p results
	WEFT_ENGINE_DRIVERS=$1 "${isolated[@]}" "${root:?}/test/bench/compare" --rounds "$2" \
		--json "results/$1-${name// /-}.json" "${@:4}"
}

# mpirun_over DRIVER [PLACEMENT OPTIONS]
# Prints the command that starts Open MPI on a driver's path, by default as two pinned ranks.
mpirun_over() {
	local btl=tcp ranks=${2:--n 2 --bind-to core}
	if [[ $1 == shm ]]; then
		btl=sm
		! open_mpi_is_4 || btl=vader
	fi
	printf '%q %s --mca pml ob1 --mca btl self,%s' "${peer_prefix:?}/bin/mpirun" "$ranks" $btl
}

# compare_collectives DRIVER ROUNDS
compare_collectives() {
	local crowded="-n 8 --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
	compare "$@" "all-reduce on two ranks" --keep-awake --subject weft \
		--target "weft:allreduce_8B / ompi:allreduce_8B <= 1" \
		--target "weft:allreduce_4MiB / ompi:allreduce_4MiB <= 1" \
		"weft=./sum_weft" "ompi=$(mpirun_over "$1") ./sum_mpi"
	# Switching between ranks takes the time here, far more than the CPUs' placement does.
	compare "$@" "8 ranks on 2 CPUs" --no-probe --subject weft \
		--target "weft:allreduce_8B_8_ranks / ompi:allreduce_8B_8_ranks <= 1" \
		"weft=./crowded_weft" "ompi=$(mpirun_over "$1" "$crowded") ./crowded_mpi"
	printf '\n## %s, many ranks\n' "$1"
	WEFT_ENGINE_DRIVERS=$1 "${isolated[@]}" ./crowd 16 32 64 128 256
}

# compare_two_sided DRIVER ROUNDS
compare_two_sided() {
	local driver=$1 ucx_default ucx_tuned figures line row relation bound tcp_bound targets=()
	choose_ucx_settings "$driver"
	for line in "${two_sided_targets[@]}"; do
		read -r row relation bound tcp_bound <<<"$line"
		[[ $driver == shm ]] || bound=$tcp_bound
		targets+=(--target "weft:$row / ucx:$row ucx-tuned:$row ompi:$row $relation $bound")
	done
	printf -v figures 'python3 %q' "$root/test/bench/testpmd_figures.py"
	compare "$@" two-sided --subject weft --subject testpmd-busy "${targets[@]}" \
		"weft=./peer_weft" \
		"testpmd-busy=WEFT_ENGINE_POLL=busy $figures weft/bin/weft-testpmd" \
		"ucx=$ucx_default ./peer_ucp" \
		"ucx-tuned=$ucx_tuned ./peer_ucp" \
		"ompi=$(mpirun_over "$driver") ./peer_mpi"
	echo
	WEFT_ENGINE_DRIVERS=$driver ./idle
}

# compare_rows DRIVER ROUNDS TITLE "ROW PATTERNS" [ARGUMENT]...
compare_rows() {
	local ucx_default ucx_tuned peer="./rma_ucp $4" more=()
	choose_ucx_settings "$1"
	if [[ $1 == shm ]]; then
		# Given CMA, UCX uses it even on memory that it has mapped, where memcpy is faster.
		more=("ucx-no-cma=UCX_TLS=mm,self $peer")
	else
		# UCX makes a system call for each page, so the full lists would take it 20 s a run.
		peer="./rma_ucp --pages 20000 $4"
	fi
	compare "$1" "$2" "one-sided: $3" --subject weft "${@:5}" \
		"weft=./rma_weft $4" "ucx=$ucx_default $peer" \
		"ucx-tuned=$ucx_tuned $peer" "${more[@]}"
}

# compare_one_sided DRIVER ROUNDS
# In parts, since a shorter run is less often dropped.
compare_one_sided() {
	local judged=() sends=({ucx,ucx-tuned,ucx-no-cma}:send_1MiB_{heap,alloc} ompi:bandwidth_1MiB)
	if [[ $1 == shm ]]; then
		judged=(--target "weft:send_1MiB_alloc / ${sends[*]} >= 3"
			"ompi=$(mpirun_over shm) ./peer_mpi bandwidth_1MiB")
	fi
	# send_1MiB_heap is the two-sided bandwidth_1MiB.
	compare_rows "$@" "1 MiB" "'*_1MiB_*'" \
		--versus-best '*_1MiB_alloc' send_1MiB_heap \
		--versus-best '*_1MiB_alloc' send_1MiB_alloc "${judged[@]}"
	compare_rows "$@" "8 B" "'*_8B_*'"
	compare_rows "$@" "page lists on the heap" "'pages_*_heap'"
	compare_rows "$@" "page lists in allocated memory" "'pages_*_alloc'"
}

# compare_nccl DRIVER ROUNDS
# The gaps are a few percent, less than a shared machine drifts in a second: so many short turns.
compare_nccl() {
	BENCH_SECONDS=${BENCH_SECONDS:-0.04} \
		compare "$1" $((20 * $2)) "the NCCL plugin" "${nccl_comparison[@]}"
}

# compare_hccl DRIVER ROUNDS
compare_hccl() {
	compare "$@" "a KV cache through HCCL's interface" \
		--target "weft:kv_pages/best_raw >= 0.9" "weft=./kv_transfer"
}

# The memif pair of config/, beside DPDK's own programs on the same link.
compare_dpdk() {
	local rank role figures dpdk messages="latency_8B rate_8B bandwidth_1MiB"
	install_missing dpdk-dev
	read -ra dpdk <<<"$(pkg-config --cflags --libs libdpdk)"
	build_program ethdev_pingpong "$root"/test/bench/{ethdev_pingpong,pair}.c "${dpdk[@]}"
	for rank in 0 1; do
		role=$root/config/dpdk-memif-$([[ $rank == 0 ]] && echo server || echo client).conf
		local -x "BENCH_CONFIG_$rank=$role" "BENCH_EAL_$rank=$(sed -n 's/^eal = //p' "$role")"
	done
	printf -v figures 'python3 %q' "$root/test/bench/memif_figures.py"
	compare dpdk "$1" "over memif" --keep-awake \
		--target "weft:latency_8B / bare:latency_8B <= 1.5" \
		--target "weft:rate_8B / dpdk-testpmd:rate_8B >= 1" \
		--target "weft:rate_8B / dpdk-testpmd-defaults:rate_8B >= 1" \
		--target "weft-testpmd:rate_8B / dpdk-testpmd:rate_8B >= 1" \
		--target "weft:bandwidth_1MiB / kernel:tcp_stream_1MiB >= 1.5" \
		--target "weft:bandwidth_1MiB / weft-tcp:bandwidth_1MiB >= 1.5" \
		--target "weft-lossy:bandwidth_1MiB / weft:bandwidth_1MiB >= 0.8" \
		"weft=./peer_weft $messages" \
		"weft-lossy=WEFT_DPDK_INJECT_LOSS=1% WEFT_ENGINE_LOG=error ./peer_weft $messages" \
		"weft-9000=WEFT_DPDK_MTU=9000 ./peer_weft bandwidth_1MiB" \
		"weft-1500=WEFT_DPDK_MTU=1500 ./peer_weft bandwidth_1MiB" \
		"weft-testpmd=WEFT_ENGINE_POLL=busy $figures weft weft/bin/weft-testpmd" \
		"bare=./ethdev_pingpong" \
		"dpdk-testpmd=$figures dpdk" \
		"dpdk-testpmd-defaults=$figures dpdk bsize rsize" \
		"kernel=./floor --tcp" \
		"weft-tcp=WEFT_ENGINE_DRIVERS=tcp ./peer_weft bandwidth_1MiB"
}

check_rounds() {
	[[ $1 =~ ^[1-9][0-9]*$ ]] || bad_usage "--rounds needs a whole number from 1 up"
}

# Debian's matplotlib belongs to Debian's Python, which need not be the first on the path.
bench_plot() {
	local python=python3 picture=${1:-${build:?}/bench/results/performance.svg}
	[[ $# -le 1 ]] || bad_usage "bench plot takes one file"
	install_missing python3-matplotlib
	! have dpkg-query || python=/usr/bin/python3
	$python scripts/bench_plot.py "$build/bench/results" "$picture"
	say "wrote $picture"
}

run_bench() {
	local driver drivers=(shm tcp dpdk) part rounds=5
	local parts=(two_sided one_sided load collectives nccl hccl)
	if [[ ${1:-} == verbs || ${1:-} == plot ]]; then
		"bench_$1" "${@:2}"
		return
	fi
	while [[ $# -gt 0 ]]; do
		case $1 in
		shm | tcp | dpdk) drivers=("$1") ;;
		one-sided | two-sided | load | collectives | nccl | hccl | failover) parts=("${1/-/_}") ;;
		--rounds=*) rounds=${1#*=} ;;
		--rounds) rounds=${2:-} && [[ $# -gt 1 ]] && shift ;;
		*) bad_usage "bench: unknown argument '$1'" ;;
		esac
		shift
	done
	check_rounds "$rounds"
	[[ ${drivers[*]} != dpdk || ${parts[0]} == two_sided ]] || bad_usage "bench dpdk is two-sided"
	install_for_build iproute2 nftables ibverbs-providers
	install_peers
	build_benchmarks "${build:?}/bench"
	cd "$build/bench" || return
	keep_peers_on_loopback
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_LOG_FILE=stderr
	print_versions
	if [[ ${parts[0]} == failover ]]; then
		bench_failover "$rounds"
		return
	fi
	printf '\n## floor\n\n'
	./floor
	for driver in "${drivers[@]}"; do
		for part in "${parts[@]}"; do
			if [[ $driver != dpdk ]]; then
				"compare_$part" "$driver" "$rounds"
			elif [[ $part == two_sided ]]; then
				compare_dpdk "$rounds"
			fi
		done
	done
}
