# shellcheck shell=bash
# Part of ./run: formatters and linters. Every finding is an error.

python_tools=(ruff==0.6.9 mypy==1.11.2)
# These need another project's headers, or nothing of ours, so meson does not know them.
files_outside_meson='^test/bench/(floor|peer_ucp|rma_ucp|peer_mpi)\.c$'
files_with_cuda=(drivers/cuda test/cuda test/facades/gds test/gpu test/verbs/gpu)

# Tracked files, and new ones that git does not ignore.
project_files() {
	local file
	git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
		[[ ! -f $file ]] || echo "$file"
	done
}

# scripts_in EXTENSION INTERPRETER
scripts_in() {
	local file
	project_files | while read -r file; do
		if [[ $file == *.$1 ]] || head -n 1 "$file" | grep -qaE "^#!.*\b$2\b"; then
			echo "$file"
		fi
	done
}

lint_format() {
	project_files '*.c' '*.h' '*.cpp' '*.cu' | xargs -d '\n' clang-format --dry-run --Werror
}

# Tidies the files named on standard input. Its arguments follow each file's name.
tidy() {
	xargs -r -d '\n' -P "$(nproc)" -I FILE clang-tidy --quiet FILE "$@" 2>&1 |
		sed -E '/^[0-9]+ warnings? generated\.$/d'
}

lint_tidy() {
	local peer_flags status=0 patterns=('*.c' '*.cpp')
	[[ -n ${cuda_root:-} ]] || patterns+=("${files_with_cuda[@]/#/:!}")
	project_files "${patterns[@]}" | grep -vE "$files_outside_meson" |
		tidy -p "${build:?}" --extra-arg=-Wno-unknown-warning-option || status=1
	install_peers || return
	read -ra peer_flags <<<"$(peer_pkg_config --cflags ucx ompi-c)"
	project_files '*.c' | grep -E "$files_outside_meson" |
		tidy -- "${peer_flags[@]/#-I/-isystem}" || status=1
	return $status
}

lint_shell() {
	scripts_in sh '(ba)?sh' | xargs -d '\n' shellcheck --external-sources
}

install_python_tools() {
	local venv=$build/venv
	[[ $(cat "$venv/installed" 2>/dev/null) != "${python_tools[*]}" ]] || return 0
	say "installing ${python_tools[*]} into $venv"
	python3 -m venv "$venv" && quietly "$venv/bin/pip" install "${python_tools[@]}" &&
		echo "${python_tools[*]}" >"$venv/installed"
}

lint_python() {
	local files tools=$build/venv/bin config=(--config scripts/ruff.toml --no-cache) status=0
	mapfile -t files < <(scripts_in py python3)
	install_python_tools || return
	"$tools/ruff" format --quiet --diff "${config[@]}" "${files[@]}" || status=1
	"$tools/ruff" check --quiet "${config[@]}" "${files[@]}" || status=1
	"$tools/mypy" --config-file scripts/mypy.ini --cache-dir "$build/mypy" "${files[@]}" ||
		status=1
	return $status
}

run_lint() {
	local check failed=()
	[[ $# -eq 0 ]] || bad_usage "lint takes no arguments"
	install_for_tests git clang-format clang-tidy shellcheck python3-venv
	configure_tests "$build"
	compile "$build"
	for check in format shell python tidy fuzzer; do
		say "lint: $check"
		"lint_$check" || failed+=("$check")
	done
	if [[ ${#failed[@]} -gt 0 ]]; then
		say "lint failed: ${failed[*]}"
		return 1
	fi
}
