# shellcheck shell=bash
# Part of ./run: the long forms of the suite `endurance`, and of the cases that cut links.

# is_asked_for CASE
is_asked_for() {
	local pattern
	for pattern in "${patterns[@]}"; do
		# shellcheck disable=SC2053 # it is a wildcard
		[[ $1 != $pattern ]] || return 0
	done
	return 1
}

# endure TITLE PROGRAM [CASE]...
# Runs those of the cases that were asked for, through `launcher`.
endure() {
	local name cases=() start=$SECONDS
	while read -r name; do
		if is_asked_for "$name" && [[ " ${left_out:-} " != *" $name "* ]]; then
			cases+=("$name")
		fi
	done < <("$2" --list "${@:3}")
	[[ ${#cases[@]} -gt 0 ]] || return 0
	ran=$((ran + ${#cases[@]}))
	say "$1"
	"${launcher[@]}" "$2" "${cases[@]}" || failed+=("$1;")
	say "$1 took $((SECONDS - start)) s"
}

endure_on_host() {
	local launcher=() left_out=soak
	WEFT_ENGINE_DRIVERS=shm endure shm "$program"
	WEFT_ENGINE_DRIVERS=tcp WEFT_TCP_LINKS=1 endure tcp "$program"
	WEFT_ENGINE_DRIVERS=tcp WEFT_TCP_LINKS=2 endure "tcp with two links" "$program"
	WEFT_ENGINE_DRIVERS=dpdk endure dpdk "$program"
}

# Only LeakSanitizer sees a small block that one error path forgets.
endure_shortages_sanitized() {
	local name launcher=() wanted=false directory=${build:?}/asan
	while read -r name; do
		! is_asked_for "$name" || wanted=true
	done < <("$program" --list 'shortages_*')
	$wanted || return 0
	configure_tests "$directory" -Db_lto=false -Db_lundef=false -Db_sanitize=address,undefined
	compile "$directory" test/endurance/endurance
	if setarch -R true 2>/dev/null; then
		launcher=(setarch -R)
	fi
	WEFT_ENGINE_DRIVERS=shm endure "shm under ASan" \
		"$directory/test/endurance/endurance" 'shortages_*'
	WEFT_ENGINE_DRIVERS=tcp WEFT_TCP_LINKS=2 endure "tcp with two links under ASan" \
		"$directory/test/endurance/endurance" 'shortages_*'
}

in_guest() {
	if ! install_guest "$build"; then
		say "the guest cannot be set up; it needs Debian on amd64"
		return 1
	fi
	GUEST_KERNEL=$build/guest-kernel TEST_IN_GUEST=yes "$@"
}

endure_outages_on_host() {
	local launcher=()
	WEFT_ENGINE_DRIVERS=tcp endure "outages between namespaces" \
		"$build/test/faults/faults" 'outages_*'
	WEFT_ENGINE_DRIVERS=dpdk endure "outages of dpdk" "$build/test/dpdk/dpdk" 'outages_*'
}

endure_in_guest() {
	local launcher=(in_guest test/rig/over-verbs 2)
	WEFT_ENGINE_DRIVERS=verbs endure verbs "$program" \
		'*_peers_*' 'connecting_*' 'senders_*' 'a_buffer_*' '*_one_cpu'
	launcher=(in_guest test/rig/guest-test --cpus 2 --rails 2 --timeout 3600
		--env WEFT_ENGINE_DRIVERS=verbs --env WEFT_VERBS_RECEIVE_BUFFERS=64
		--env TEST_SLOW_MACHINE=full --env TEST_FORM=long --env "TEST_SEED=$TEST_SEED"
		--env CMOCKA_MESSAGE_OUTPUT=TAP --)
	WEFT_ENGINE_DRIVERS=verbs endure "verbs with outages, and with little locked memory" \
		"$build/test/verbs/verbs" 'outages_*' 'memlock_*'
}

run_endure() {
	local patterns=() failed=() launcher=() ran=0 program=$build/test/endurance/endurance
	export TEST_FORM=long TEST_SEED=$((RANDOM * 32768 + RANDOM)) CMOCKA_MESSAGE_OUTPUT=TAP
	while [[ $# -gt 0 ]]; do
		case $1 in
		--seed | --soak-seconds)
			[[ ${2:-} =~ ^[0-9]+$ ]] || bad_usage "$1 takes a number"
			if [[ $1 == --seed ]]; then TEST_SEED=$2; else export TEST_SOAK_SECONDS=$2; fi
			shift
			;;
		-*) bad_usage "unknown option '$1'" ;;
		*) patterns+=("$1") ;;
		esac
		shift
	done
	[[ ${#patterns[@]} -gt 0 ]] || patterns=('*')

	install_for_tests
	configure_tests "$build"
	compile "$build" test/{dpdk/dpdk,endurance/endurance,faults/faults,verbs/verbs} \
		test/rig/memif_switch api/libweft-dpdk.so
	say "seed $TEST_SEED"
	endure_on_host
	endure_outages_on_host
	endure_shortages_sanitized
	endure_in_guest
	# With dpdk under test, it has an engine for that beside those for shm and tcp.
	WEFT_ENGINE_DRIVERS=dpdk endure soak "$program" soak

	[[ $ran -gt 0 ]] || bad_usage "no such case; $program --list names them"
	if [[ ${#failed[@]} -gt 0 ]]; then
		say "failed: ${failed[*]} repeat it with --seed $TEST_SEED"
		return 1
	fi
	say "$ran cases passed with --seed $TEST_SEED"
}
