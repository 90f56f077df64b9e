# shellcheck shell=bash
# Part of ./run: latency's tail, how costs grow with connections and queues, and the inbox.

# compare_tails DRIVER ROUNDS
compare_tails() {
	local ucx_default ucx_tuned row=latency_8B_p99.9
	choose_ucx_settings "$1"
	compare "$@" tails --subject weft --target "weft:$row / ucx:$row ucx-tuned:$row <= 1" \
		"weft=./tails_weft" "ucx=$ucx_default ./tails_ucp" "ucx-tuned=$ucx_tuned ./tails_ucp"
}

# compare_load DRIVER ROUNDS
compare_load() {
	compare_tails "$@"
	compare "$@" "idle connections" --keep-awake --target "weft:beside_1000/alone <= 1.1" \
		"weft=./bystanders"
	# With credit for every message, none becomes a rendezvous, and the growth is the matcher's own.
	compare "$@" matching \
		--target "weft:posted_100000/10000 <= 2" --target "weft:unexpected_100000/10000 <= 2" \
		"weft=./matching" "ample-credit=WEFT_ENGINE_RECEIVE_CREDIT=64M ./matching"
	# It uses neither driver, so once is enough.
	if [[ $1 == shm ]]; then
		compare "$@" inbox --target "weft:inbox_submissions >= 20" "weft=./inbox"
	fi
}
