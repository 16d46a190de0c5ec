/* Any bytes as a tracepoint's format, up to the first zero byte, and then as its raw data. */
#include "perfdata/trace_fields.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_field(const struct trace_field *field, const uint8_t *raw, size_t size)
{
	struct trace_bytes all = trace_field_bytes(field, raw, size);
	volatile int64_t sum = (int64_t)trace_field_text(field, raw, size).size;
	int64_t element;

	if (all.bytes < raw || all.bytes + all.size > raw + size)
		abort();
	if (field->storage == TRACE_SCALAR)
		sum ^= trace_field_number(field, raw);
	for (size_t index = 0; trace_field_element(field, raw, size, index, &element); index++)
		sum ^= element;
	(void)sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
	size_t format_size = size ? strnlen((const char *)bytes, size) : 0;
	size_t raw_at = PC_MIN(format_size + 1, size);

	if (pc_failed(trace_layout_init(&layout, bytes, format_size)) ||
		!trace_layout_fits(&layout, bytes + raw_at, size - raw_at))
		return 0;
	vec_for_each (field, &layout.fields) {
		if (!trace_layout_find(&layout, field->name))
			abort();
		read_field(field, bytes + raw_at, size - raw_at);
	}
	return 0;
}
