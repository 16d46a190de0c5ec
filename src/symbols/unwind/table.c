/* Gathers spans of rules into one sorted table, and searches it. */
#include "symbols/unwind/table.h"

struct unwind_table {
	const struct unwind_arch *arch;
	VEC(struct unwind_row) rows;   /* the first is at offset 0 */
	VEC(struct unwind_rule) rules; /* the last is CFA_NO_RULE */
	struct unwind_trampolined trampolined;
};

static const struct unwind_segment *segment_at(
	const struct unwind_builder *builder, uint64_t address)
{
	vec_for_each (segment, &builder->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

bool unwind_builder_offset(const struct unwind_builder *builder, uint64_t address, uint64_t *ret)
{
	const struct unwind_segment *segment = segment_at(builder, address);
	if (segment)
		*ret = segment->offset + (address - segment->address);
	return segment;
}

bool unwind_builder_address(const struct unwind_builder *builder, uint64_t offset, uint64_t *ret)
{
	vec_for_each (segment, &builder->segments) {
		*ret = segment->address + (offset - segment->offset);
		if (offset - segment->offset < segment->size)
			return true;
	}
	return false;
}

struct pc_error *unwind_builder_begin(
	struct unwind_builder *builder, uint64_t address, uint64_t size, bool *ret_begun)
{
	*ret_begun = false;
	const struct unwind_segment *segment = segment_at(builder, address);
	if (!segment)
		return NULL;
	uint64_t into = address - segment->address, start = segment->offset + into;
	size = PC_MIN(size, segment->size - into);
	if (!size || start >= UINT32_MAX || size >= UINT32_MAX - start)
		return NULL;
	const struct unwind_span span = {
		.start = (uint32_t)start,
		.end = (uint32_t)(start + size),
		.first_row = (uint32_t)builder->rows.count,
	};
	PC_TRY_ALLOC(vec_push(&builder->spans, span));
	builder->bias = address - start;
	builder->covered_bytes += size;
	*ret_begun = true;
	return NULL;
}

struct pc_error *unwind_builder_add(
	struct unwind_builder *builder, uint64_t address, const struct unwind_rule *rule)
{
	struct unwind_span *span = &builder->spans.items[builder->spans.count - 1];
	uint64_t offset = address - builder->bias;
	if (offset < span->start || offset >= span->end)
		return NULL;
	const struct unwind_row *last =
		span->row_count ? &builder->rows.items[builder->rows.count - 1] : NULL;
	if (last && memcmp(intern_at(&builder->rules, last->rule), rule, sizeof(*rule)) == 0)
		return NULL;
	if (builder->rows.count >= UNWIND_ROW_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY, "it has over %u unwind rules",
			UNWIND_ROW_LIMIT);
	uint32_t number = intern_add(&builder->rules, rule, sizeof(*rule));
	PC_TRY_ALLOC(number != INTERN_NONE &&
		vec_push(&builder->rows, (struct unwind_row){ (uint32_t)offset, number }));
	span->row_count++;
	return NULL;
}

uint64_t unwind_builder_gap(const struct unwind_builder *builder, uint64_t address)
{
	const struct unwind_segment *segment = segment_at(builder, address);
	if (!segment)
		return 0;
	uint64_t into = address - segment->address, offset = segment->offset + into;
	uint64_t gap = segment->size - into;
	vec_for_each (span, &builder->spans)
		if (span->end > offset)
			gap = span->start > offset ? PC_MIN(gap, span->start - offset) : 0;
	return gap;
}

static int compare_spans(const void *left, const void *right)
{
	const struct unwind_span *a = left, *b = right;
	return PC_COMPARE(a->start, b->start) ?: PC_COMPARE(a->first_row, b->first_row);
}

/* There is room. A row at the offset of the one before it takes its place. */
static void append_row(struct unwind_table *table, struct unwind_row row)
{
	struct unwind_row *rows = table->rows.items;
	if (table->rows.count && rows[table->rows.count - 1].offset >= row.offset)
		rows[table->rows.count - 1].rule = row.rule;
	else if (!table->rows.count || rows[table->rows.count - 1].rule != row.rule)
		rows[table->rows.count++] = row;
}

struct pc_error *unwind_builder_finish(struct unwind_builder *builder, struct unwind_table **ret)
{
	PC_SCOPED(unwind_table) struct unwind_table *table = calloc(1, sizeof(*table));
	PC_TRY_ALLOC(
		table && vec_reserve(&table->rows, builder->rows.count + builder->spans.count + 1));
	uint32_t no_rule = (uint32_t)builder->rules.entries.count;
	vec_for_each (rule, &builder->rules.entries)
		PC_TRY_ALLOC(vec_push(&table->rules, *(const struct unwind_rule *)rule->bytes));
	PC_TRY_ALLOC(vec_add(&table->rules));

	vec_sort(&builder->spans, compare_spans);
	append_row(table, (struct unwind_row){ 0, no_rule });
	uint32_t reached = 0;
	vec_for_each (span, &builder->spans) {
		if (span->start < reached || !span->row_count)
			continue;
		/* A handler returns to the very start of the code that ends a signal, and a return
		 * address is looked up less one. Not all such code allows for that. */
		struct unwind_row first = builder->rows.items[span->first_row];
		if (span->start > reached && table->rules.items[first.rule].is_signal)
			first.offset--;
		append_row(table, first);
		for (uint32_t i = 1; i < span->row_count; i++)
			append_row(table, builder->rows.items[span->first_row + i]);
		reached = span->end;
		append_row(table, (struct unwind_row){ reached, no_rule });
	}
	table->arch = builder->arch;
	table->trampolined = builder->trampolined;
	*ret = PC_MOVE(table);
	return NULL;
}

void unwind_builder_deinit(struct unwind_builder *builder)
{
	vec_deinit(&builder->segments);
	vec_deinit(&builder->spans);
	vec_deinit(&builder->rows);
	intern_deinit(&builder->rules);
}

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset)
{
	const struct unwind_row *row = table->rows.items;
	for (size_t count = table->rows.count; count > 1;) {
		size_t half = count / 2;
		row += row[half].offset <= offset ? half : 0;
		count -= half;
	}
	return &table->rules.items[row->rule];
}

const struct unwind_rule *unwind_table_find_caller(
	const struct unwind_table *table, uint64_t offset)
{
	const struct unwind_trampolined *function = &table->trampolined;
	return offset - function->start < function->size ? &function->caller : NULL;
}

const struct unwind_arch *unwind_table_arch(const struct unwind_table *table)
{
	return table->arch;
}

size_t unwind_table_bytes(const struct unwind_table *table)
{
	return table->rows.count * sizeof(struct unwind_row) +
		table->rules.count * sizeof(struct unwind_rule);
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	vec_deinit(&table->rows);
	vec_deinit(&table->rules);
	free(table);
}
