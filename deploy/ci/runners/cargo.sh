# shellcheck shell=bash
# The part of tracedepot-ci for `cargo test`. Cargo's runner gets each test program.

# Cargo takes one runner, and the tests may depend on the project's.
has_runner() {
	local folder=$PWD files=("${CARGO_HOME:-${HOME:-}/.cargo}"/config{,.toml})
	while files+=("$folder"/.cargo/config{,.toml}) && [[ $folder ]]; do
		folder=${folder%/*}
	done
	[[ "${!CARGO_TARGET_*} " == *"_RUNNER "* || $* == *--config*runner* ]] ||
		grep -qsE '^[^#]*\brunner\b"? *=' "${files[@]}"
}

! has_runner "$@" || run_unrecorded "Cargo has a runner already"
begin
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_{GNU,MUSL}_RUNNER="tracedepot-launch cargo"
"$@"
take_verdict $?
