/* Any bytes as the machine's header features: each is a bit, a length and that many bytes. */
#include "perfdata/header.h"
#include "perfdata/machine_features.h"
#include "view/info/info.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	PC_DEINIT(perf_header) struct perf_header header = { 0 };
	for (size_t at = 0; at + 2 <= size && bytes[at + 1] <= size - at - 2;
		at += 2 + bytes[at + 1])
		if (pc_failed(perf_header_set_feature(
			    &header, bytes[at] % 32, bytes + at + 2, bytes[at + 1])))
			return 0;
	PC_SCOPED(topology) struct topology *topology = NULL;
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(buf) struct buf out = { 0 };
	struct host host;
	if (pc_failed(machine_features_host(&header, &arena, &host)) ||
		pc_failed(machine_features_topology(&header, &topology)))
		return 0;
	for (unsigned bit = 0; bit < 32; bit++)
		machine_feature_encode(bit, &host, topology, &out);
	if (pc_failed(info_put_machine(topology, &out)))
		abort();
	return 0;
}
