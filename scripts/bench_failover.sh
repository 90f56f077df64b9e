# shellcheck shell=bash
# Part of ./run: what being ready for a failover costs, and how long one stalls traffic.

healthy_rows="rate_8B latency_8B"
failover_targets=(--subject guarded
	--target "guarded:rate_8B / alone:rate_8B >= 0.95" --target "cut:stall <= 1000")

compare_tcp_failover() {
	local cut="nft \"add table ip cut; add chain ip cut in { type filter hook input priority 0; };
		add rule ip cut in tcp sport \$PORT drop; add rule ip cut in tcp dport \$PORT drop\""
	compare tcp "$1" "a second link" --keep-awake "${failover_targets[@]}" \
		"guarded=WEFT_TCP_LINKS=2 ./peer_weft $healthy_rows" \
		"alone=./peer_weft $healthy_rows" \
		"cut=WEFT_TCP_LINKS=2 ./stall '$cut' 'nft delete table ip cut'"
}

# The rate is taken over memif, which is the fastest link, and so shows the cost most.
compare_dpdk_failover() {
	local rank cable
	for rank in 0 1; do
		printf '[dpdk]\naddress = 192.0.2.%d/24\neal = %s\n' $((rank + 1)) \
			"--no-huge -m 128 --no-pci --vdev net_af_packet0,iface=end$rank" >"end$rank.conf"
	done
	local -x BENCH_CONFIG_0=${root:?}/config/dpdk-memif-server.conf
	local -x BENCH_CONFIG_1=$root/config/dpdk-memif-client.conf
	# af_packet's fanout group is the process id XOR the index, and the two ranks' must differ.
	cable="ip link add end0 index 16 up type veth peer end1 index 16400 && ip link set end1 up"
	compare dpdk,tcp "$1" "a standby" --keep-awake "${failover_targets[@]}" \
		"guarded=./peer_weft $healthy_rows" \
		"alone=WEFT_ENGINE_STANDBY=no ./peer_weft $healthy_rows" \
		"cut=$cable && BENCH_CONFIG_0=end0.conf BENCH_CONFIG_1=end1.conf \
			./stall 'ip link set end0 down' true && ip link delete end0"
}

# In the guest alone, since it cuts the rail.
compare_verbs_failover() {
	local over_verbs title both="WEFT_ENGINE_LOG=error WEFT_ENGINE_DRIVERS=verbs,tcp"
	install_guest "${build:?}" || return 0
	aim_at_verbs "$1" "" ""
	printf '\n## verbs, %s: a standby\n' "$title"
	"${over_verbs[@]}" "${failover_targets[@]}" \
		"guarded=$both ./peer_weft $healthy_rows" \
		"alone=./peer_weft $healthy_rows" \
		"cut=$both ./stall 'tc qdisc add dev rail0a root netem loss 100' \
			'tc qdisc del dev rail0a root'"
}

# bench_failover ROUNDS
bench_failover() {
	if [[ -z ${isolated[*]:-} ]]; then
		say "cutting links takes a network namespace"
		return 1
	fi
	local -x WEFT_ENGINE_LOG=error PATH=$PATH:/usr/sbin
	# The gaps are a few percent, less than the machine drifts in a second: so many short turns.
	local -x BENCH_SECONDS=${BENCH_SECONDS:-0.1}
	compare_tcp_failover $((4 * $1))
	compare_dpdk_failover $((4 * $1))
	compare_verbs_failover $((4 * $1))
}
