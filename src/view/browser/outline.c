/* Lists a table's rows, and grows the call tree of each one that is unfolded. */
#include "view/browser/outline.h"

#include "base/text.h"
#include "view/report/words.h"

/* Lighter branches would make a tree as large as the profile. */
enum { LEAST_BRANCH_PART = 1000, INDENT_LIMIT = 60 };

static const struct histogram_row *row_of(const struct outline *outline, size_t line)
{
	return &outline->table.histogram->rows.items[outline->lines.items[line].row];
}

static const struct call_node *node_of(
	const struct outline *outline, const struct outline_line *line)
{
	const struct call_tree *tree = map_pointer(&outline->trees, line->row);
	return tree ? &tree->items[line->node] : NULL;
}

static bool has_calls(const struct outline *outline)
{
	const struct profile *profile = outline->table.profile;
	return profile->events.items[outline->event].has_chains && profile->detail & PROFILE_STACKS;
}

static uint64_t row_id(struct outline *outline, uint32_t row)
{
	const struct histogram *histogram = outline->table.histogram;
	outline->scratch.size = 0;
	for (unsigned i = 0; i < histogram->order.count; i++) {
		histogram_format(histogram, &histogram->rows.items[row], histogram->order.keys[i],
			&outline->scratch);
		buf_putc(&outline->scratch, 0);
	}
	return hash_bytes(outline->scratch.bytes, outline->scratch.size) | 1;
}

uint64_t outline_id(struct outline *outline, size_t line)
{
	struct outline_line *item = &outline->lines.items[line];
	return item->id = item->id ?: row_id(outline, item->row);
}

static struct pc_error *find_tree(
	struct outline *outline, uint32_t row, const struct call_tree **ret)
{
	struct map_entry *entry = map_insert(&outline->trees, row, NULL);
	PC_TRY_ALLOC(entry);
	if (!entry->pointer) {
		const struct histogram *histogram = outline->table.histogram;
		const struct call_tree_options options = { outline->direction,
			histogram->rows.items[row].cells->children.period / LEAST_BRANCH_PART,
			.pool = outline->options.pool };
		PC_TRY_ALLOC(entry->pointer = calloc(1, sizeof(struct call_tree)));
		PC_TRY(call_trees_build(histogram, row, 1, &options, entry->pointer));
	}
	*ret = entry->pointer;
	return NULL;
}

static struct outline_line branch_of(const struct outline *outline, const struct call_tree *tree,
	struct outline_line line, uint32_t position)
{
	uint32_t node = tree->items[line.node].first_child + position;
	const char *name = outline->table.profile->functions.items[tree->items[node].function].name;
	return (struct outline_line){ line.row, node, line.depth + 1,
		hash_combine(line.id, hash_bytes(name, strlen(name))) | 1 };
}

/* The row's own function heads every chain, and is not shown twice. */
static uint32_t first_node(const struct outline *outline, const struct call_tree *tree)
{
	bool by_function = sort_order_has(&outline->options.order, SORT_SYMBOL);
	return by_function && tree->items[0].child_count == 1 ? tree->items[0].first_child : 0;
}

static struct pc_error *list_row(struct outline *outline, uint32_t row)
{
	struct outline_line line = { row,
		.id = outline->unfolded.count ? row_id(outline, row) : 0 };
	if (!map_find(&outline->unfolded, line.id) || !has_calls(outline)) {
		PC_TRY_ALLOC(vec_push(&outline->lines, line));
		return NULL;
	}
	const struct call_tree *tree;
	PC_TRY(find_tree(outline, row, &tree));
	line.node = first_node(outline, tree);

	PC_DEINIT(vec) VEC(struct outline_line) pending = { 0 };
	PC_TRY_ALLOC(vec_push(&pending, line));
	while (pending.count) {
		line = pending.items[--pending.count];
		PC_TRY_ALLOC(vec_push(&outline->lines, line));
		uint32_t branches = map_find(&outline->unfolded, line.id) ?
			tree->items[line.node].child_count :
			0;
		while (branches--)
			PC_TRY_ALLOC(vec_push(&pending, branch_of(outline, tree, line, branches)));
	}
	return NULL;
}

static struct pc_error *list_lines(struct outline *outline)
{
	const struct histogram *histogram = outline->table.histogram;
	outline->lines.count = 0;
	for (uint32_t row = 0; row < histogram->rows.count; row++)
		if (table_shows(&outline->table, &histogram->rows.items[row]))
			PC_TRY(list_row(outline, row));
	return NULL;
}

struct pc_error *outline_build(struct outline *outline, const struct profile *profile)
{
	outline_clear(outline);
	outline->plan = (struct table_plan){ { &outline->event, 1 } };
	PC_TRY(table_build(
		profile, &outline->options, &outline->plan, TABLE_ALL_KEYS, &outline->table));
	columns_init(&outline->columns, &outline->table);
	return list_lines(outline);
}

void outline_clear(struct outline *outline)
{
	map_for_each (entry, &outline->trees) {
		if (entry->pointer)
			vec_deinit(entry->pointer);
		free(entry->pointer);
	}
	map_clear(&outline->trees);
	columns_deinit(&outline->columns);
	table_deinit(&outline->table);
	outline->lines.count = 0;
}

void outline_deinit(struct outline *outline)
{
	outline_clear(outline);
	map_deinit(&outline->trees);
	map_deinit(&outline->unfolded);
	vec_deinit(&outline->lines);
	buf_deinit(&outline->scratch);
}

size_t outline_find(struct outline *outline, uint64_t id)
{
	for (size_t line = 0; line < outline->lines.count; line++)
		if (outline_id(outline, line) == id)
			return line;
	return SIZE_MAX;
}

bool outline_is_unfolded(const struct outline *outline, size_t line)
{
	return line + 1 < outline->lines.count &&
		outline->lines.items[line + 1].depth > outline->lines.items[line].depth;
}

struct pc_error *outline_set_unfolded(struct outline *outline, size_t position, bool unfolded)
{
	map_remove(&outline->unfolded, outline_id(outline, position));
	struct outline_line line = outline->lines.items[position];
	if (unfolded && has_calls(outline)) {
		const struct call_tree *tree;
		PC_TRY(find_tree(outline, line.row, &tree));
		line.node = line.depth ? line.node : first_node(outline, tree);
		for (; tree->items[line.node].child_count;
			line = branch_of(outline, tree, line, 0)) {
			PC_TRY_ALLOC(map_insert(&outline->unfolded, line.id, NULL));
			if (tree->items[line.node].child_count > 1)
				break;
		}
	}
	return list_lines(outline);
}

uint32_t outline_function(const struct outline *outline, size_t line)
{
	if (outline->lines.items[line].depth)
		return node_of(outline, &outline->lines.items[line])->function;
	const struct sort_order *order = &outline->options.order;
	bool by_code = sort_order_has(order, SORT_SYMBOL) || sort_order_has(order, SORT_DSO);
	return by_code ?
		outline->table.profile->frames.items[row_of(outline, line)->frame].function :
		PROFILE_NONE;
}

double outline_percent(const struct outline *outline, size_t line)
{
	const struct outline_line *item = &outline->lines.items[line];
	return percent_of(item->depth ? node_of(outline, item)->total.period :
					row_of(outline, line)->cells->self.period,
		outline->table.wholes.items[0]);
}

static char fold_mark(const struct outline *outline, size_t line)
{
	const struct outline_line *item = &outline->lines.items[line];
	if (outline_is_unfolded(outline, line))
		return '-';
	return (item->depth ? node_of(outline, item)->child_count > 0 : has_calls(outline)) ? '+' :
											      ' ';
}

size_t outline_numbers_width(const struct outline *outline)
{
	return columns_shares_width(&outline->table);
}

void outline_put_line(struct outline *outline, size_t line, struct buf *out, size_t *ret_numbers)
{
	const struct outline_line *item = &outline->lines.items[line];
	size_t start = out->size;
	if (!item->depth) {
		columns_put_row(&outline->columns, row_of(outline, line), 0, out);
		*ret_numbers = 0;
		if (out->failed)
			return;
		out->size--;
		out->bytes[start] = fold_mark(outline, line);
		*ret_numbers = outline_numbers_width(outline);
		return;
	}
	const struct profile *profile = outline->table.profile;
	const struct profile_function *function =
		&profile->functions.items[node_of(outline, item)->function];
	buf_repeat(out, ' ', 2 + PC_MIN(item->depth, INDENT_LIMIT));
	buf_putc(out, fold_mark(outline, line));
	put_percent(out, outline_percent(outline, line), 8, false);
	*ret_numbers = out->size - start;
	buf_puts(out, outline->direction == CALLS_CALLERS ? " <- " : " -> ");
	put_function(out, function);
	buf_puts(out, "  (");
	text_put_printable(out, profile->objects.items[function->object].name);
	buf_putc(out, ')');
}

void outline_put_titles(struct outline *outline, struct buf *out)
{
	size_t start = out->size;
	columns_put_titles(&outline->columns, out);
	if (out->failed)
		return;
	out->bytes[start] = ' ';
	out->size =
		(size_t)((char *)memchr(out->bytes + start, '\n', out->size - start) - out->bytes);
}

static bool is_in_row(const struct histogram *histogram, const struct histogram_row *row,
	const struct profile_entry *entry)
{
	if (!histogram_counts(histogram, entry) ||
		histogram->context_class[entry->context] != histogram->context_class[row->context])
		return false;
	const struct profile_stack *stack = profile_stack_of(histogram->profile, entry);
	for (uint32_t i = 0; i < (histogram->children ? stack->depth : 1); i++)
		if (histogram->frame_class[stack->frames[i]] == histogram->frame_class[row->frame])
			return true;
	return false;
}

struct pc_error *outline_main_context(
	const struct outline *outline, size_t line, const struct profile_context **ret)
{
	const struct profile *profile = outline->table.histogram->profile;
	const struct histogram_row *row = row_of(outline, line);
	PC_AUTO_FREE uint64_t *periods = calloc(profile->contexts.count, sizeof(*periods));
	PC_TRY_ALLOC(periods);
	uint32_t best = row->context;
	vec_for_each (entry, &profile->entries) {
		if (!is_in_row(outline->table.histogram, row, entry))
			continue;
		periods[entry->context] += entry->weight.period;
		best = periods[entry->context] > periods[best] ? entry->context : best;
	}
	*ret = &profile->contexts.items[best];
	return NULL;
}
