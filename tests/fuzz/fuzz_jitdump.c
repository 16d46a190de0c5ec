/* Any bytes as a jitdump, fed in two pieces. */
#include <assert.h>

#include "symbols/jit/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	PC_DEINIT(jit_parser) struct jit_parser parser = { .code = &code };
	const char *bytes = (const char *)data;
	size_t first, second;
	if (!pc_failed(jit_parse_dump(&parser, bytes, size / 2, &first)))
		pc_error_destroy(jit_parse_dump(&parser, bytes + first, size - first, &second));
	vec_for_each (piece, &code.pieces) {
		uint32_t index;
		assert(!piece->line_count || piece->lines[piece->line_count - 1].file);
		assert(!piece->bytes_at || piece->bytes_at + piece->size <= size);
		if (jit_code_find(&code,
			    (struct jit_query){
				    piece->start, piece->earliest_ns, piece->guest_pid },
			    &index) >= JIT_LATE)
			assert(piece->start - code.pieces.items[index].start <
				code.pieces.items[index].size);
	}
	return 0;
}
