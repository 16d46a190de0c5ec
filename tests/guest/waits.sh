# shellcheck shell=dash
# Other kernels have other functions in their stacks.
percore waits --json -- "$BIN/blocker" 3 20 idlers mutex condition pipe socket homemade timer \
	child flock >waits.json
