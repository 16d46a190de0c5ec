/* Builds, orders and prunes the tree of a flame graph. */
#include "export/flame/tree.h"

void flame_tree_deinit(struct flame_tree *tree)
{
	vec_deinit(&tree->labels);
	vec_deinit(&tree->nodes);
	vec_deinit(&tree->tips);
	intern_deinit(&tree->label_keys);
	map_deinit(&tree->children);
}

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
	if (*ret == tree->labels.count)
		PC_TRY_ALLOC(vec_push(&tree->labels, label));
	return NULL;
}

/* Moves *node to its child of that label. */
static struct pc_error *descend(struct flame_tree *tree, uint32_t *node, uint32_t label)
{
	bool added = false;
	struct map_entry *child =
		map_insert(&tree->children, (uint64_t)*node << 32 | label, &added);
	PC_TRY_ALLOC(child);
	if (added) {
		child->value = tree->nodes.count;
		PC_TRY_ALLOC(tree->nodes.count < PROFILE_NONE &&
			vec_push(&tree->nodes, (struct flame_node){ *node, label }));
	}
	*node = (uint32_t)child->value;
	return NULL;
}

static struct flame_label describe_function(
	const struct profile *profile, const struct profile_function *function)
{
	const struct profile_object *object = &profile->objects.items[function->object];
	if (!function->named)
		return (struct flame_label){ object->name, object->name, FLAME_UNNAMED };
	enum flame_kind kind = object->level == 'k' ? FLAME_KERNEL : FLAME_USER;
	return (struct flame_label){ function->name, object->name,
		function->inlined ? FLAME_INLINED : kind };
}

/* One profile on its way into a tree. */
struct graft {
	const struct profile *profile;
	struct u32_vec function_labels, thread_labels;
	uint32_t state_labels[STATE_PREEMPTED + 1];
	struct map ends; /* from a thread's node and a stack, to the node where the stack ends */
	struct u32_vec path; /* the last stack's nodes, which the next one mostly shares */
};

static void graft_deinit(struct graft *graft)
{
	vec_deinit(&graft->function_labels);
	vec_deinit(&graft->thread_labels);
	map_deinit(&graft->ends);
	vec_deinit(&graft->path);
}

static struct pc_error *find_labels(struct flame_tree *tree, struct graft *graft)
{
	const struct profile *profile = graft->profile;
	uint32_t label = 0;
	vec_for_each (function, &profile->functions) {
		PC_TRY(find_label(tree, describe_function(profile, function), &label));
		PC_TRY_ALLOC(vec_push(&graft->function_labels, label));
	}
	vec_for_each (thread, &profile->threads) {
		PC_TRY(find_label(
			tree, (struct flame_label){ thread->comm, "", FLAME_THREAD }, &label));
		PC_TRY_ALLOC(vec_push(&graft->thread_labels, label));
	}
	for (uint32_t state = STATE_SLEEPING; state <= STATE_PREEMPTED; state++)
		PC_TRY(find_label(tree,
			(struct flame_label){ export_state_name(state), "", FLAME_WAIT },
			&graft->state_labels[state]));
	return NULL;
}

static struct pc_error *descend_stack(
	struct flame_tree *tree, struct graft *graft, uint32_t *node, uint32_t number)
{
	const struct profile_stack *stack = &graft->profile->stacks.items[number];
	bool added = false;
	struct map_entry *end = map_insert(&graft->ends, (uint64_t)*node << 32 | number, &added);
	PC_TRY_ALLOC(end);
	while (graft->path.count < stack->depth)
		PC_TRY_ALLOC(vec_push(&graft->path, 0));
	for (uint32_t level = 0; added && level < stack->depth; level++) {
		uint32_t frame = stack->frames[stack->depth - 1 - level];
		uint32_t label =
			graft->function_labels.items[graft->profile->frames.items[frame].function];
		uint32_t last = graft->path.items[level];
		if (last && tree->nodes.items[last].parent == *node &&
			tree->nodes.items[last].label == label)
			*node = last;
		else
			PC_TRY(descend(tree, node, label));
		end->value = graft->path.items[level] = *node;
	}
	*node = (uint32_t)end->value;
	return NULL;
}

static struct pc_error *add_profile(
	struct flame_tree *tree, const struct export_job *job, bool by_thread)
{
	const struct profile *profile = job->profile;
	PC_DEINIT(graft) struct graft graft = { .profile = profile };
	PC_TRY(find_labels(tree, &graft));
	vec_for_each (entry, &profile->entries) {
		const struct profile_context *context = profile_context_of(profile, entry);
		if (!export_wants(job, context->event))
			continue;
		uint32_t node = 0;
		if (by_thread)
			PC_TRY(descend(tree, &node, graft.thread_labels.items[context->thread]));
		PC_TRY(descend_stack(tree, &graft, &node, entry->stack));
		if (context->state != STATE_RUNNING)
			PC_TRY(descend(tree, &node, graft.state_labels[context->state]));
		PC_TRY_ALLOC(vec_push(
			&tree->tips, (struct flame_tip){ node, entry->context, entry->weight }));
	}
	return NULL;
}

static int compare_labels(const void *a, const void *b, void *context)
{
	const struct flame_label *labels = context;
	const struct flame_label *left = &labels[*(const uint32_t *)a];
	const struct flame_label *right = &labels[*(const uint32_t *)b];
	return strcmp(left->name, right->name) ?: PC_COMPARE(left->kind, right->kind);
}

/* Fills order with the nodes, by the names of their labels: a counting sort. */
static struct pc_error *sort_by_name(const struct flame_tree *tree, uint32_t *order)
{
	size_t count = tree->labels.count;
	PC_AUTO_FREE uint32_t *by_name = calloc(2 * count, sizeof(uint32_t));
	PC_TRY_ALLOC(by_name);
	uint32_t *starts = by_name + count;
	for (uint32_t label = 0; label < count; label++)
		by_name[label] = label;
	qsort_r(by_name, count, sizeof(uint32_t), compare_labels, tree->labels.items);
	vec_for_each (node, &tree->nodes)
		starts[node->label]++;
	for (uint32_t rank = 0, start = 0; rank < count; rank++) {
		uint32_t nodes = starts[by_name[rank]];
		starts[by_name[rank]] = start;
		start += nodes;
	}
	for (uint32_t node = 0; node < tree->nodes.count; node++)
		order[starts[tree->nodes.items[node].label]++] = node;
	return NULL;
}

/* Renumbers the nodes into their final order. So far, each only comes after its parent. */
static struct pc_error *put_in_order(struct flame_tree *tree)
{
	size_t count = tree->nodes.count;
	struct flame_node *nodes = tree->nodes.items;
	map_deinit(&tree->children);
	PC_AUTO_FREE uint32_t *order = calloc(4 * count, sizeof(uint32_t));
	PC_AUTO_FREE struct flame_node *moved = calloc(count, sizeof(*moved));
	PC_TRY_ALLOC(order && moved);
	uint32_t *below = order + count, *taken = below + count, *place = taken + count;
	PC_TRY(sort_by_name(tree, order));
	for (size_t node = count - 1; node > 0; node--)
		below[nodes[node].parent] += below[node] + 1;
	for (size_t at = 0; at < count; at++) {
		uint32_t node = order[at];
		if (node) {
			place[node] = taken[nodes[node].parent] + 1;
			taken[nodes[node].parent] += below[node] + 1;
		}
	}
	for (size_t node = 1; node < count; node++) {
		place[node] += place[nodes[node].parent];
		moved[place[node]] =
			(struct flame_node){ place[nodes[node].parent], nodes[node].label };
	}
	memcpy(nodes, moved, count * sizeof(*nodes));
	vec_for_each (tip, &tree->tips)
		tip->node = place[tip->node];
	return NULL;
}

struct pc_error *flame_tree_build(const struct export_job *job, struct flame_tree *tree)
{
	uint32_t label = 0;
	PC_TRY(find_label(tree, (struct flame_label){ "all", "", FLAME_THREAD }, &label));
	PC_TRY_ALLOC(vec_push(&tree->nodes, (struct flame_node){ 0, label }));
	struct export_job after = *job;
	if (job->baseline) {
		const struct export_job before = { job->baseline, job->baseline_event };
		after.all_events = false;
		PC_TRY(add_profile(tree, &before, false));
		tree->baseline_tips = tree->tips.count;
	}
	PC_TRY(add_profile(tree, &after, !job->baseline));
	return put_in_order(tree);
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

struct pc_error *flame_tree_prune(struct flame_tree *tree, size_t node_limit)
{
	size_t count = tree->nodes.count;
	if (count <= node_limit)
		return NULL;
	uint32_t elided = 0;
	PC_AUTO_FREE struct weight *totals = NULL;
	PC_TRY(find_label(tree, (struct flame_label){ "rare calls", "", FLAME_ELIDED }, &elided));
	PC_TRY(flame_tree_weigh(tree, 0, tree->tips.count, true, &totals));
	uint64_t least = least_kept(totals, count, node_limit);

	PC_AUTO_FREE struct flame_node *old = malloc(count * sizeof(*old));
	PC_AUTO_FREE uint32_t *kept_as =
		calloc(count, sizeof(*kept_as)); /* or its nearest caller */
	PC_TRY_ALLOC(old && kept_as);
	memcpy(old, tree->nodes.items, count * sizeof(*old));
	tree->nodes.count = 1;
	for (size_t node = 1; node < count; node++) {
		kept_as[node] = kept_as[old[node].parent];
		if (totals[node].samples >= least)
			PC_TRY(descend(tree, &kept_as[node], old[node].label));
	}
	vec_for_each (tip, &tree->tips) {
		struct flame_node was = old[tip->node];
		bool kept = totals[tip->node].samples >= least;
		tip->node = kept_as[tip->node];
		if (!kept && totals[was.parent].samples < least)
			PC_TRY(descend(tree, &tip->node, elided));
		if (!kept)
			PC_TRY(descend(tree, &tip->node, was.label));
	}
	return put_in_order(tree);
}
