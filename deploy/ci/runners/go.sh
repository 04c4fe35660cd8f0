# shellcheck shell=bash
# The part of tracedepot-ci for `go test`. Its -exec gets each package's test program.

flags=$("$1" env GOFLAGS)
[[ " $flags $* " != *" -"?(-)"exec"[=\ ]* ]] || run_unrecorded "go test has an -exec already"
ours=("-exec=tracedepot-launch go")
# Go strips a program that it only runs. An -ldflags later in the command wins over this one.
[[ $flags == *-ldflags* ]] || ours+=("-ldflags=-s=false -w=false")
# -C must be the first flag.
case ${3:-} in
-C) leading=4 ;;
-C=*) leading=3 ;;
*) leading=2 ;;
esac
begin
"${@:1:leading}" "${ours[@]}" "${@:leading+1}"
take_verdict $?
