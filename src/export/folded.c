/* Folded stacks: a line for each, of names from the root with ';' between, then its weight. */
#include "base/text.h"
#include "export/flame/tree.h"

/* A line that ends in two numbers is read as a comparison, so a name must not end in one. */
static void put_name(struct buf *line, const char *name)
{
	size_t start = line->size;
	text_put_printable(line, name);
	size_t number = line->size;
	while (number > start && strchr("0123456789.", line->bytes[number - 1]))
		number--;
	if (number > start && line->bytes[number - 1] == ' ')
		line->bytes[number - 1] = '_';
	for (size_t at = start; at < line->size; at++)
		if (line->bytes[at] == ';')
			line->bytes[at] = ':';
}

/* Each name is made safe once. Label N's lies between starts N and N + 1 of text. */
static struct pc_error *put_names(
	const struct flame_tree *tree, struct buf *text, struct u64_vec *starts)
{
	PC_TRY_ALLOC(vec_push(starts, 0));
	vec_for_each (label, &tree->labels) {
		put_name(text, label->name);
		PC_TRY_ALLOC(vec_push(starts, text->size));
	}
	return buf_check(text);
}

struct pc_error *export_folded(const struct export_job *job, struct outfile *output)
{
	PC_DEINIT(flame_tree) struct flame_tree tree = { 0 };
	PC_DEINIT(buf) struct buf names = { 0 };
	PC_DEINIT(buf) struct buf line = { 0 };
	PC_DEINIT(vec) struct u64_vec starts = { 0 };
	PC_AUTO_FREE struct weight *weights = NULL;
	PC_TRY(flame_tree_build(job, &tree));
	PC_TRY(flame_tree_weigh(&tree, 0, tree.tips.count, false, &weights));
	PC_TRY(put_names(&tree, &names, &starts));
	PC_AUTO_FREE size_t *line_sizes = calloc(tree.nodes.count, sizeof(*line_sizes));
	PC_TRY_ALLOC(line_sizes);

	for (size_t at = 1; at < tree.nodes.count; at++) {
		struct flame_node node = tree.nodes.items[at];
		const uint64_t *start = &starts.items[node.label];
		line.size = line_sizes[node.parent];
		buf_puts(&line, node.parent ? ";" : "");
		buf_add(&line, names.bytes + start[0], start[1] - start[0]);
		line_sizes[at] = line.size;
		uint64_t weight = job->by_samples ? weights[at].samples : weights[at].period;
		if (!weight)
			continue;
		buf_add(&output->buf, line.bytes, line.size);
		buf_putc(&output->buf, ' ');
		buf_decimal(&output->buf, weight, 0, ' ');
		buf_putc(&output->buf, '\n');
		PC_TRY(outfile_spill(output));
	}
	return buf_check(&line);
}
