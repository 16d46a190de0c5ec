# shellcheck shell=bash disable=SC2034
# What the scripts share. Sourcing it moves to the top of the project.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Kernels, peers and cross libraries are unpacked here, outside the system's own folders.
tools=${PERCORE_TOOLS:-/var/cache/percore-dev}

# Debian's Python, which sees Debian's pytest whatever else is first on PATH.
python=${PYTHON:-/usr/bin/python3}

fail() {
	echo "$(basename "$0"): $*" >&2
	exit 1
}

# configure FOLDER [MESON OPTION]...
configure() {
	[ -f "$1/build.ninja" ] || meson setup "$@" >/dev/null || {
		tail -n 20 "$1/meson-logs/meson-log.txt" >&2
		fail "cannot configure $1"
	}
}

# configure_with_tests FOLDER [MESON OPTION]...: also if it was set up before cmocka was there.
configure_with_tests() {
	configure "$@"
	grep -q '^build unit-tests:' "$1/build.ninja" ||
		meson setup --reconfigure "$1" -Dtests=enabled >/dev/null || fail "cannot configure $1"
}

# compile FOLDER TARGET...: prints nothing unless it fails.
compile() {
	ninja --quiet -C "$@"
}

# One clang build serves the sanitized tests and the fuzzers.
configure_asan() {
	CC="$(command -v ccache || true) clang" configure build-asan -Dwerror=true -Dfuzz=true \
		-Doptimization=1 -Db_sanitize=address,undefined \
		-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
}
