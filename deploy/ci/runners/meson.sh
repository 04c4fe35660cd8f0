# shellcheck shell=bash disable=SC2154
# The part of tracedepot-ci for `meson test`. The first run is the command as it was given.

begin
run_first "$@"
python3 -I "$here/runners/meson_again.py" "$spool/began" "${@:3}"
