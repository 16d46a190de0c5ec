/* Draws a call tree as a graph, or lists its chains one by one. */
#include "view/report/chains.h"

#include "view/report/words.h"

#define MARGIN "            "
#define BAR "|          "
#define NO_BAR "           "

/** A node whose children are being drawn. */
struct fork {
	const struct call_node *node;
	uint32_t next; /* of its children */
	size_t margin_size;
};

/** The way from the root to a node in which samples end. */
struct chain {
	uint32_t node;
	uint64_t period;
};

struct drawing {
	const struct table *table;
	const struct chain_options *options;
	const struct call_tree *tree;
	struct buf *out;
	int fd;
	struct buf margin;
	VEC(struct fork) forks;
	VEC(struct chain) chains;
	struct u32_vec parents, path;
};

static void drawing_deinit(struct drawing *drawing)
{
	buf_deinit(&drawing->margin);
	vec_deinit(&drawing->forks);
	vec_deinit(&drawing->chains);
	vec_deinit(&drawing->parents);
	vec_deinit(&drawing->path);
}

static void put_value(const struct drawing *drawing, struct weight weight, uint64_t whole)
{
	if (drawing->options->value == CHAINS_PERCENT)
		put_percent(drawing->out, percent_of(weight.period, whole), 0,
			drawing->table->options->color);
	else
		buf_decimal(drawing->out,
			drawing->options->value == CHAINS_COUNT ? weight.samples : weight.period, 0,
			' ');
}

static void put_name(const struct drawing *drawing, const struct call_node *node)
{
	put_function(drawing->out, &drawing->table->profile->functions.items[node->function]);
}

static void put_margin(const struct drawing *drawing)
{
	buf_add(drawing->out, drawing->margin.bytes, drawing->margin.size);
}

/** The one child that all of a node's samples go on to, or NULL. */
static const struct call_node *sole_child(
	const struct drawing *drawing, const struct call_node *node)
{
	if (node->child_count != 1)
		return NULL;
	const struct call_node *child = &drawing->tree->items[node->first_child];
	return child->total.samples == node->total.samples ? child : NULL;
}

/** Ends the line with a node, lists those that follow without a fork, and queues the last. */
static struct pc_error *put_run(struct drawing *drawing, const struct call_node *node)
{
	for (;;) {
		put_name(drawing, node);
		buf_putc(drawing->out, '\n');
		PC_TRY(buf_spill(drawing->out, drawing->fd, REPORT_OUTPUT_NAME));
		const struct call_node *next = sole_child(drawing, node);
		if (!next)
			break;
		put_margin(drawing);
		node = next;
	}
	PC_TRY_ALLOC(vec_push(&drawing->forks, (struct fork){ node, 0, drawing->margin.size }));
	return NULL;
}

static struct pc_error *put_branch(struct drawing *drawing, struct fork *fork)
{
	const struct call_node *parent = fork->node;
	const struct call_node *child = &drawing->tree->items[parent->first_child + fork->next++];
	bool last = fork->next == parent->child_count;
	drawing->margin.size = fork->margin_size;
	put_margin(drawing);
	buf_puts(drawing->out, "|\n");
	put_margin(drawing);
	buf_puts(drawing->out, last ? " --" : "|--");
	put_value(drawing, child->total,
		drawing->options->style == CHAINS_FRACTAL ? parent->total.period :
							    drawing->table->wholes.items[0]);
	buf_puts(drawing->out, "--");
	buf_puts(&drawing->margin, last ? NO_BAR : BAR);
	return put_run(drawing, child);
}

static struct pc_error *put_graph(struct drawing *drawing)
{
	const struct call_node *root = drawing->tree->items, *trunk = sole_child(drawing, root);
	buf_puts(&drawing->margin, trunk ? MARGIN "   " : MARGIN);
	if (trunk) {
		buf_puts(drawing->out, MARGIN "|\n" MARGIN "---");
		PC_TRY(put_run(drawing, trunk));
	} else {
		PC_TRY_ALLOC(
			vec_push(&drawing->forks, (struct fork){ root, 0, drawing->margin.size }));
	}
	unsigned limit = drawing->options->limit;
	for (unsigned branches = 0; drawing->forks.count && (!limit || branches < limit);) {
		struct fork *fork = &drawing->forks.items[drawing->forks.count - 1];
		if (fork->next == fork->node->child_count) {
			drawing->forks.count--;
		} else {
			PC_TRY(put_branch(drawing, fork));
			branches++;
		}
	}
	buf_putc(drawing->out, '\n');
	return buf_check(&drawing->margin);
}

static int compare_chains(const void *a, const void *b)
{
	const struct chain *x = a, *y = b;
	return PC_COMPARE(y->period, x->period) ?: PC_COMPARE(x->node, y->node);
}

static struct pc_error *find_chains(struct drawing *drawing)
{
	const struct call_tree *tree = drawing->tree;
	PC_TRY_ALLOC(vec_reserve(&drawing->parents, tree->count));
	for (uint32_t i = 0; i < tree->count; i++) {
		const struct call_node *node = &tree->items[i];
		for (uint32_t child = 0; child < node->child_count; child++)
			drawing->parents.items[node->first_child + child] = i;
		if (node->ending.samples && node->ending.period >= drawing->table->min_chain_period)
			PC_TRY_ALLOC(vec_push(
				&drawing->chains, (struct chain){ i, node->ending.period }));
	}
	vec_sort(&drawing->chains, compare_chains);
	if (drawing->options->limit)
		drawing->chains.count = PC_MIN(drawing->chains.count, drawing->options->limit);
	return NULL;
}

static struct pc_error *put_chain(struct drawing *drawing, uint32_t end)
{
	struct buf *out = drawing->out;
	bool folded = drawing->options->style == CHAINS_FOLDED;
	drawing->path.count = 0;
	for (uint32_t node = end; node; node = drawing->parents.items[node])
		PC_TRY_ALLOC(vec_push(&drawing->path, node));

	buf_puts(out, folded ? "" : NO_BAR);
	put_value(drawing, drawing->tree->items[end].ending, drawing->table->wholes.items[0]);
	for (size_t i = drawing->path.count; i > 0; i--) {
		buf_puts(out, !folded ? "\n" MARGIN "    " : i == drawing->path.count ? " " : ";");
		size_t start = out->size;
		put_name(drawing, &drawing->tree->items[drawing->path.items[i - 1]]);
		for (size_t at = start; folded && at < out->size; at++)
			if (out->bytes[at] == ';')
				out->bytes[at] = ':';
	}
	buf_puts(out, folded ? "\n" : "\n\n");
	return buf_spill(out, drawing->fd, REPORT_OUTPUT_NAME);
}

struct pc_error *chains_put(const struct table *table, size_t row, struct buf *out, int fd)
{
	if (row >= table->trees.count || !table->trees.items[row].items[0].child_count)
		return NULL;
	PC_DEINIT(drawing)
	struct drawing drawing = { table, &table->options->chains, &table->trees.items[row], out,
		fd };
	if (drawing.options->style == CHAINS_GRAPH || drawing.options->style == CHAINS_FRACTAL)
		return put_graph(&drawing);
	PC_TRY(find_chains(&drawing));
	vec_for_each (chain, &drawing.chains)
		PC_TRY(put_chain(&drawing, chain->node));
	return NULL;
}
