/* Any bytes as a perf map. Its names go through the demanglers too. */
#include <assert.h>

#include "symbols/jit/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	PC_DEINIT(jit_parser)
	struct jit_parser parser = { .code = &code, .life = &(struct jit_life){ 5, 50, 60, 40 } };
	size_t used;
	pc_error_destroy(jit_parse_map(&parser, (const char *)data, size, &used));
	assert(used <= size);
	vec_for_each (piece, &code.pieces) {
		uint64_t last = piece->start + piece->size - 1;
		uint32_t index;
		if (jit_code_find(&code, (struct jit_query){ last, piece->earliest_ns }, &index) >=
			JIT_LATE)
			assert(last - code.pieces.items[index].start <
				code.pieces.items[index].size);
	}
	return 0;
}
