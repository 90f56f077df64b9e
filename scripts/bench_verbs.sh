# shellcheck shell=bash
# Part of ./run: the benchmarks over RDMA, in the guest or on two ports of this host.

# aim_at_verbs ROUNDS "PORT,PORT" GID_INDEX
# Sets `over_verbs` to a command that compares, and `title` to where. Without ports that is the
# guest. One boot serves all rounds, so that the contenders take turns.
aim_at_verbs() {
	local where=(env) ports=$2 gid_index=$3 variables
	title="on $ports"
	if [[ -z $ports ]]; then
		where=("${root:?}/test/rig/guest-run" --kernel "$build/guest-kernel" --cpus 2
			--timeout $((60 + 300 * $1)) -- env)
		# The guest takes longer to wake a thread than weft spins by default, so two ranks can
		# fall into sleeping before every message. UCX and perftest never sleep.
		where+=(WEFT_ENGINE_SPIN=10ms)
		ports=rxe0a:1,rxe0b:1 gid_index=${gid_index:-1}
		title="in an emulated guest, on Soft-RoCE"
	fi
	variables=("BENCH_PORT_0=${ports%,*}" "BENCH_PORT_1=${ports#*,}"
		"BENCH_SECONDS=${BENCH_SECONDS:-1}" WEFT_ENGINE_DRIVERS=verbs WEFT_TCP_INTERFACES=lo
		"UCX_TLS=rc_verbs,ud_verbs" UCX_LOG_FILE=stderr)
	if [[ -n $gid_index ]]; then
		variables+=({BENCH,WEFT_VERBS,UCX_IB}"_GID_INDEX=$gid_index")
	fi
	over_verbs=("${where[@]}" "${variables[@]}" "$root/test/bench/compare" --no-probe
		--rounds "$1")
}

compare_verbs_peers() {
	local messages="latency_8B rate_8B bandwidth_1MiB" registered="'*_1MiB_heap'" perftest
	[[ -z $ports ]] ||
		say "perftest will listen on every interface, until its second process has called"
	printf -v perftest 'python3 %q' "$root/test/bench/perftest_figures.py"
	printf '\n## verbs, %s\n\n' "$title"
	echo "bandwidth_1MiB is between unregistered buffers, and *_heap between registered ones."
	"${over_verbs[@]}" --subject weft \
		--target "weft:latency_8B / ucx:latency_8B <= 1.1" \
		--target "weft:rate_8B / ucx:rate_8B >= 3" \
		--target "weft:send_1MiB_heap / perftest:ib_write_bw_1MiB >= 0.9" \
		--target "weft:send_1MiB_heap_copied_bytes/MiB <= 0" \
		--target "weft:rate_8B_doorbells/message <= 0.0625" \
		--target "weft:rate_8B_send_completions/message <= 0.0625" \
		--versus-best '*_1MiB_heap' ib_write_bw_1MiB \
		--versus-best '*_1MiB_heap' ib_read_bw_1MiB \
		"weft=./peer_weft $messages && ./rma_weft $registered" \
		"ucx=./peer_ucp $messages && ./rma_ucp $registered" \
		"perftest=$perftest"
}

compare_verbs_nccl() {
	printf '\n## verbs, %s: the NCCL plugin\n' "$title"
	"${over_verbs[@]}" "${nccl_comparison[@]:?}"
}

bench_verbs() {
	local rounds=5 ports='' gid_index='' port='[^,:]+:[0-9]+' part parts=(peers nccl)
	local over_verbs title
	while [[ $# -gt 0 ]]; do
		[[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
		case $1 in
		nccl) parts=(nccl) && shift && continue ;;
		--rounds) rounds=${2:-} ;;
		--ports) ports=${2:-none} ;;
		--gid-index) gid_index=${2:-none} ;;
		*) bad_usage "bench verbs: unknown argument '$1'" ;;
		esac
		shift 2 || shift
	done
	check_rounds "$rounds"
	[[ $ports =~ ^($port,$port)?$ ]] || bad_usage "--ports needs two, as mlx5_0:1,mlx5_1:1"
	[[ $gid_index =~ ^[0-9]*$ ]] || bad_usage "--gid-index needs a whole number"
	install_for_build ibverbs-providers perftest
	if [[ -z $ports ]] && ! install_guest "${build:?}"; then
		say "the guest needs Debian on amd64; name two RDMA ports with --ports"
		return 1
	fi
	install_peers
	build_benchmarks "$build/bench"
	cd "$build/bench" || return
	print_versions
	aim_at_verbs "$rounds" "$ports" "$gid_index"
	for part in "${parts[@]}"; do
		"compare_verbs_$part"
	done
}
