/* Builds the tree of a flame graph: stacks become paths of labels, and sorted paths become nodes.
 */
#include "export/flame/tree.h"

#include "profile/pairing.h"

/* A label's key is its kind, as one byte, and then its name: in brackets if it is no function's. */
static struct pc_error *find_label(struct flame_tree *tree, struct flame_label label, uint32_t *ret)
{
	bool bracket = label.kind >= FLAME_UNNAMED && label.name[0] != '[';
	PC_DEINIT(buf) struct buf key = { 0 };
	buf_putc(&key, (char)label.kind);
	buf_puts(&key, bracket ? "[" : "");
	buf_puts(&key, label.name[0] ? label.name : "[no name]");
	buf_puts(&key, bracket ? "]" : "");
	PC_TRY(buf_check(&key));
	*ret = intern_add(&tree->label_keys, key.bytes, key.size);
	PC_TRY_ALLOC(*ret != INTERN_NONE);
	label.name = intern_at(&tree->label_keys, *ret) + 1;
	label.first_number = *ret;
	if (*ret == tree->labels.count)
		PC_TRY_ALLOC(vec_push(&tree->labels, label));
	return NULL;
}

/* One profile on its way into a tree. */
struct graft {
	const struct profile *profile; /* NULL for the baseline of what is no comparison */
	uint32_t event;		       /* or PROFILE_NONE for all */
	struct u32_vec labels;	       /* of its functions, then its threads, then the states */
};

struct builder {
	struct flame_tree *tree;
	struct graft grafts[SIDE_COUNT];
	struct pairing pairing;
	bool compares;
};

static void builder_deinit(struct builder *builder)
{
	vec_deinit(&builder->grafts[BEFORE].labels);
	vec_deinit(&builder->grafts[AFTER].labels);
	pairing_deinit(&builder->pairing);
}

static struct flame_label describe_function(
	const struct builder *builder, enum side side, size_t number)
{
	const struct profile *profile = builder->grafts[side].profile;
	const struct profile_function *function = &profile->functions.items[number];
	const struct profile_object *object = &profile->objects.items[function->object];
	struct flame_label label = { function->name, object->name,
		object->level == 'k' ? FLAME_KERNEL : FLAME_USER };
	if (builder->compares) {
		const struct pairing *pairing = &builder->pairing;
		const struct paired_function *paired =
			&pairing->functions.items[pairing->function_of[side][number]];
		label.name = paired->name;
		label.object = pairing_object_name(pairing, paired->object);
	}
	if (!function->named)
		return (struct flame_label){ label.object, label.object, FLAME_UNNAMED };
	label.kind = function->inlined ? FLAME_INLINED : label.kind;
	return label;
}

static struct pc_error *add_label(struct builder *builder, enum side side, struct flame_label label)
{
	uint32_t number = 0;
	PC_TRY(find_label(builder->tree, label, &number));
	PC_TRY_ALLOC(vec_push(&builder->grafts[side].labels, number));
	return NULL;
}

static struct pc_error *add_labels(struct builder *builder, enum side side)
{
	const struct profile *profile = builder->grafts[side].profile;
	for (size_t function = 0; function < profile->functions.count; function++)
		PC_TRY(add_label(builder, side, describe_function(builder, side, function)));
	vec_for_each (thread, &profile->threads)
		PC_TRY(add_label(
			builder, side, (struct flame_label){ thread->comm, "", FLAME_THREAD }));
	for (uint32_t state = STATE_SLEEPING; state <= STATE_PREEMPTED; state++)
		PC_TRY(add_label(builder, side,
			(struct flame_label){ export_state_name(state), "", FLAME_WAIT }));
	return NULL;
}

/* The root's stays first. */
static int compare_labels(const void *a, const void *b)
{
	const struct flame_label *left = a, *right = b;
	if (!left->first_number || !right->first_number)
		return PC_COMPARE(left->first_number, right->first_number);
	return strcmp(left->name, right->name) ?: PC_COMPARE(left->kind, right->kind);
}

/* Numbers the labels by name, so that sorting paths needs no names. */
static struct pc_error *sort_labels(struct builder *builder)
{
	struct flame_tree *tree = builder->tree;
	PC_AUTO_FREE uint32_t *renumbered = calloc(tree->labels.count, sizeof(uint32_t));
	PC_TRY_ALLOC(renumbered);
	vec_sort(&tree->labels, compare_labels);
	for (uint32_t at = 0; at < tree->labels.count; at++)
		renumbered[tree->labels.items[at].first_number] = at;
	for (enum side side = BEFORE; side <= AFTER; side++)
		vec_for_each (label, &builder->grafts[side].labels)
			*label = renumbered[*label];
	tree->elided_label = renumbered[tree->elided_label];
	return NULL;
}

/* What a path is made of. A label of 0 is left out. */
struct path_parts {
	uint32_t thread_label, stack, state_label;
};

static struct pc_error *add_path(
	struct flame_tree *tree, const struct graft *graft, struct path_parts parts)
{
	const struct profile_stack *stack = &graft->profile->stacks.items[parts.stack];
	struct flame_path path = { .first_tip = (uint32_t)tree->tips.count };
	PC_TRY_ALLOC(path.steps = arena_alloc(&tree->arena, stack->depth + 2, sizeof(uint32_t)));
	if (parts.thread_label)
		path.steps[path.length++] = parts.thread_label;
	for (uint32_t level = stack->depth; level--;)
		path.steps[path.length++] =
			graft->labels
				.items[graft->profile->frames.items[stack->frames[level]].function];
	if (parts.state_label)
		path.steps[path.length++] = parts.state_label;
	PC_TRY_ALLOC(vec_push(&tree->paths, path));
	return NULL;
}

/* Entries come by stack, so neighbours mostly share a path. */
static struct pc_error *add_paths(struct builder *builder, enum side side)
{
	struct flame_tree *tree = builder->tree;
	const struct graft *graft = &builder->grafts[side];
	const struct profile *profile = graft->profile;
	const uint32_t *thread_labels = graft->labels.items + profile->functions.count;
	const uint32_t *state_labels = thread_labels + profile->threads.count;
	struct path_parts last = { .stack = PROFILE_NONE };
	PC_TRY_ALLOC(tree->tips.count + profile->entries.count < UINT32_MAX &&
		vec_reserve(&tree->tips, profile->entries.count));
	vec_for_each (entry, &profile->entries) {
		const struct profile_context *context = profile_context_of(profile, entry);
		if (graft->event != PROFILE_NONE && context->event != graft->event)
			continue;
		struct path_parts parts = { builder->compares ? 0 : thread_labels[context->thread],
			entry->stack,
			context->state == STATE_RUNNING ?
				0 :
				state_labels[context->state - STATE_SLEEPING] };
		if (memcmp(&parts, &last, sizeof(parts)) != 0)
			PC_TRY(add_path(tree, graft, parts));
		last = parts;
		tree->tips.items[tree->tips.count++] =
			(struct flame_tip){ .context = entry->context, .weight = entry->weight };
		tree->paths.items[tree->paths.count - 1].tip_count++;
	}
	return NULL;
}

/* Each path adds the nodes that it does not share with the one before. */
static struct pc_error *grow_nodes(struct flame_tree *tree)
{
	PC_DEINIT(vec) struct u32_vec branch = { 0 }; /* the last path's nodes, from the root */
	PC_TRY(flame_paths_sort(tree->paths.items, tree->paths.count));
	tree->nodes.count = 0;
	PC_TRY_ALLOC(vec_add(&tree->nodes) && vec_add(&branch));
	vec_for_each (path, &tree->paths) {
		uint32_t level = 0;
		while (level < path->length && level + 1 < branch.count &&
			tree->nodes.items[branch.items[level + 1]].label == path->steps[level])
			level++;
		for (branch.count = level + 1; level < path->length; level++)
			PC_TRY_ALLOC(tree->nodes.count < UINT32_MAX &&
				vec_push(&branch, (uint32_t)tree->nodes.count) &&
				vec_push(&tree->nodes,
					(struct flame_node){
						branch.items[level], path->steps[level] }));
		for (uint32_t tip = 0; tip < path->tip_count; tip++)
			tree->tips.items[path->first_tip + tip].node = branch.items[path->length];
	}
	return NULL;
}

struct pc_error *flame_tree_build(const struct export_job *job, struct flame_tree *tree)
{
	PC_DEINIT(builder) struct builder builder = { tree, .compares = job->baseline != NULL };
	builder.grafts[BEFORE] = (struct graft){ job->baseline, job->baseline_event };
	builder.grafts[AFTER] = (struct graft){ job->profile,
		job->all_events && !builder.compares ? PROFILE_NONE : job->event };
	uint32_t root = 0;
	PC_TRY(find_label(tree, (struct flame_label){ "all", "", FLAME_ROOT }, &root));
	PC_TRY(find_label(
		tree, (struct flame_label){ "rare calls", "", FLAME_ELIDED }, &tree->elided_label));
	if (builder.compares) {
		PC_TRY(pairing_make(job->baseline, job->profile, &builder.pairing));
		PC_TRY(add_labels(&builder, BEFORE));
	}
	PC_TRY(add_labels(&builder, AFTER));
	PC_TRY(sort_labels(&builder));
	if (builder.compares)
		PC_TRY(add_paths(&builder, BEFORE));
	tree->baseline_tips = tree->tips.count;
	PC_TRY(add_paths(&builder, AFTER));
	return grow_nodes(tree);
}

struct pc_error *flame_tree_weigh(const struct flame_tree *tree, size_t first, size_t end,
	bool inclusive, struct weight **ret)
{
	struct weight *weights = calloc(tree->nodes.count, sizeof(*weights));
	PC_TRY_ALLOC(weights);
	for (size_t at = first; at < end; at++)
		weight_add(&weights[tree->tips.items[at].node], tree->tips.items[at].weight);
	for (size_t node = tree->nodes.count - 1; inclusive && node > 0; node--)
		weight_add(&weights[tree->nodes.items[node].parent], weights[node]);
	*ret = weights;
	return NULL;
}

/* The least power of two such that at most limit nodes have that many samples. */
static uint64_t least_kept(const struct weight *totals, size_t count, size_t limit)
{
	size_t by_bits[65] = { 0 }, kept = 0;
	for (size_t node = 0; node < count; node++)
		by_bits[totals[node].samples ? 64 - __builtin_clzll(totals[node].samples) : 0]++;
	for (int bits = 64; bits > 0; bits--) {
		kept += by_bits[bits];
		if (kept > limit)
			return bits == 64 ? UINT64_MAX : 1ULL << bits;
	}
	return 1;
}

struct pc_error *flame_tree_prune(
	struct flame_tree *tree, size_t node_limit, bool by_period, bool *ret_pruned)
{
	*ret_pruned = false;
	if (tree->nodes.count <= node_limit)
		return NULL;
	PC_AUTO_FREE struct weight *totals = NULL;
	PC_TRY(flame_tree_weigh(tree, 0, tree->tips.count, true, &totals));
	for (size_t node = 0; by_period && node < tree->nodes.count; node++)
		totals[node].samples = totals[node].period;
	uint64_t least = least_kept(totals, tree->nodes.count, node_limit);
	vec_for_each (path, &tree->paths) {
		uint32_t kept = path->length;
		for (uint32_t node = tree->tips.items[path->first_tip].node;
			node && totals[node].samples < least; node = tree->nodes.items[node].parent)
			kept--;
		if (kept + 2 >= path->length)
			continue;
		path->steps[kept] = tree->elided_label;
		path->steps[kept + 1] = path->steps[path->length - 1];
		path->length = kept + 2;
		*ret_pruned = true;
	}
	return grow_nodes(tree);
}

void flame_tree_deinit(struct flame_tree *tree)
{
	vec_deinit(&tree->labels);
	vec_deinit(&tree->nodes);
	vec_deinit(&tree->tips);
	vec_deinit(&tree->paths);
	intern_deinit(&tree->label_keys);
	arena_deinit(&tree->arena);
}
