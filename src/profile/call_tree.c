/* Grows call trees from the top down, splitting a row's samples by their next function.
 *
 * A branch that is too light is dropped before it is followed, so the work follows what is shown.
 */
#include "profile/call_tree.h"

#include "base/map.h"
#include "base/pages.h"
#include "base/parallel.h"

enum { SLICE_ENTRIES = 8192, LOOK_AHEAD = 8 };

/** The rest of one entry's chain. */
struct walk {
	const uint32_t *next;
	uint32_t left;
	uint32_t function; /* the last one taken; PROFILE_NONE once the chain has ended */
	struct weight weight;
};

/** The entries that a row counts, as far as one worker found them. */
struct found {
	struct u32_vec entries;
	uint32_t last; /* plus 1 */
};

/** The walks that pass through one function at one node. */
struct branch {
	uint32_t function;
	size_t first, count;
	struct weight weight;
};

/** A node whose children are yet to be found. */
struct task {
	uint32_t node;
	size_t first, count;
};

struct grower {
	struct found *found; /* by row */
	VEC(struct walk) walks, spare;
	VEC(struct branch) branches;
	VEC(struct task) tasks;
	uint32_t *branch_of; /* by function: its position in branches plus 1, or 0 */
} __attribute__((aligned(PC_CACHE_LINE)));

struct growing {
	const struct histogram *histogram;
	const struct call_tree_options *options;
	const struct histogram_row *rows;
	struct call_tree *trees;
	size_t count;
	struct thread_pool *pool;
	struct map row_of_classes;
	uint32_t *likely_row; /* by frame: the heaviest that has it, plus 1; 0 if there is none */
	struct grower *growers;
};

static void growing_deinit(struct growing *growing)
{
	for (unsigned i = 0; growing->growers && i < thread_pool_jobs(growing->pool); i++) {
		struct grower *grower = &growing->growers[i];
		for (size_t row = 0; grower->found && row < growing->count; row++)
			vec_deinit(&grower->found[row].entries);
		free(grower->found);
		vec_deinit(&grower->walks);
		vec_deinit(&grower->spare);
		vec_deinit(&grower->branches);
		vec_deinit(&grower->tasks);
		free(grower->branch_of);
	}
	free(growing->growers);
	free(growing->likely_row);
	map_deinit(&growing->row_of_classes);
}

static uint64_t classes_of(const struct histogram *histogram, uint32_t context, uint32_t frame)
{
	return (uint64_t)histogram->context_class[context] << 32 | histogram->frame_class[frame];
}

static struct pc_error *index_rows(struct growing *growing)
{
	const struct histogram *histogram = growing->histogram;
	size_t frames = histogram->profile->frames.count;
	PC_AUTO_FREE uint32_t *by_class =
		calloc(histogram->frame_class_count + 1, sizeof(uint32_t));
	growing->likely_row = calloc(frames + 1, sizeof(uint32_t));
	PC_TRY_ALLOC(by_class && growing->likely_row);
	for (size_t i = growing->count; i-- > 0;) {
		const struct histogram_row *row = &growing->rows[i];
		struct map_entry *slot = map_insert(&growing->row_of_classes,
			classes_of(histogram, row->context, row->frame), NULL);
		PC_TRY_ALLOC(slot);
		slot->value = i;
		by_class[histogram->frame_class[row->frame]] = (uint32_t)i + 1;
	}
	for (size_t i = 0; i < frames; i++)
		if (histogram->frame_class[i] != PROFILE_NONE)
			growing->likely_row[i] = by_class[histogram->frame_class[i]];
	return NULL;
}

static bool file_entry(const struct growing *growing, struct grower *grower, uint32_t number)
{
	const struct histogram *histogram = growing->histogram;
	const struct profile_entry *entry = &histogram->profile->entries.items[number];
	const struct profile_stack stack = *profile_stack_of(histogram->profile, entry);
	uint32_t context_class = histogram->context_class[entry->context];
	for (uint32_t i = 0, depth = histogram->children ? stack.depth : 1; i < depth; i++) {
		size_t row = growing->likely_row[stack.frames[i]];
		if (!row--)
			continue;
		if (histogram->context_class[growing->rows[row].context] != context_class) {
			const struct map_entry *other = map_find(&growing->row_of_classes,
				classes_of(histogram, entry->context, stack.frames[i]));
			if (!other)
				continue;
			row = other->value;
		}
		struct found *found = &grower->found[row];
		if (!vec_reserve(&found->entries, 1))
			return false;
		found->entries.items[found->entries.count] = number;
		found->entries.count += found->last != number + 1;
		found->last = number + 1;
	}
	return true;
}

/** Lists each entry under the rows that count it. */
static struct pc_error *file_slice(void *context, size_t slice, unsigned worker)
{
	const struct growing *growing = context;
	const struct histogram *histogram = growing->histogram;
	struct grower *grower = &growing->growers[worker];
	if (!grower->found)
		PC_TRY_ALLOC(grower->found = calloc(growing->count, sizeof(*grower->found)));
	size_t end = PC_MIN((slice + 1) * SLICE_ENTRIES, histogram->profile->entries.count);
	for (size_t i = slice * SLICE_ENTRIES; i < end; i++) {
		const struct profile_entry *entry = &histogram->profile->entries.items[i];
		if (histogram->context_column[entry->context] == 0 &&
			histogram_counts(histogram, entry))
			PC_TRY_ALLOC(file_entry(growing, grower, (uint32_t)i));
	}
	return NULL;
}

static struct walk start_walk(const struct growing *growing, uint32_t class, uint32_t entry)
{
	const struct profile *profile = growing->histogram->profile;
	const struct profile_stack *stack =
		profile_stack_of(profile, &profile->entries.items[entry]);
	const uint32_t *classes = growing->histogram->frame_class;
	enum call_direction direction = growing->options->direction;
	const uint32_t *frames = stack->frames;
	struct weight weight = profile->entries.items[entry].weight;
	uint32_t at = 0;
	if (direction == CALLS_CALLERS) {
		while (classes[frames[at]] != class)
			at++;
		return (struct walk){ frames + at, stack->depth - at, .weight = weight };
	}
	at = stack->depth - 1;
	if (direction == CALLS_CALLEES || classes[frames[0]] != class)
		while (classes[frames[at]] != class)
			at--;
	return (struct walk){ frames + at, at + 1, .weight = weight };
}

/** Moves the task's walks on by one frame, and sums them by the function that they reach. */
static struct pc_error *step(const struct growing *growing, struct grower *grower, struct task task,
	struct weight *ending)
{
	const struct profile *profile = growing->histogram->profile;
	int32_t stride = growing->options->direction == CALLS_CALLERS ? 1 : -1;
	grower->branches.count = 0;
	struct walk *walks = grower->walks.items + task.first;
	for (struct walk *walk = walks; walk < walks + task.count; walk++) {
		struct weight weight = walk->weight;
		if (walks + task.count - walk > 2 * LOOK_AHEAD)
			__builtin_prefetch(walk[2 * LOOK_AHEAD].next);
		if (!walk->left) {
			walk->function = PROFILE_NONE;
			weight_add(ending, weight);
			continue;
		}
		walk->function = profile->frames.items[*walk->next].function;
		walk->next += --walk->left ? stride : 0;
		uint32_t *position = &grower->branch_of[walk->function];
		if (!*position) {
			PC_TRY_ALLOC(
				vec_push(&grower->branches, (struct branch){ walk->function }));
			*position = (uint32_t)grower->branches.count;
		}
		grower->branches.items[*position - 1].count++;
		weight_add(&grower->branches.items[*position - 1].weight, weight);
	}
	return NULL;
}

static int compare_branches(const void *a, const void *b)
{
	const struct branch *x = a, *y = b;
	return PC_COMPARE(y->weight.period, x->weight.period) ?:
								PC_COMPARE(x->function, y->function);
}

/** Keeps the heavy branches, in order, and puts the walks of each side by side. */
static void split(
	const struct growing *growing, struct grower *grower, struct task task, uint64_t period)
{
	size_t kept = 0;
	vec_for_each (branch, &grower->branches) {
		grower->branch_of[branch->function] = 0;
		if (branch->weight.period >= growing->options->min_period &&
			(double)branch->weight.period >=
				growing->options->min_share * (double)period)
			grower->branches.items[kept++] = *branch;
	}
	grower->branches.count = kept;
	if (!kept)
		return;
	if (grower->branches.items[0].count == task.count) {
		grower->branches.items[0].first = task.first;
		return;
	}
	vec_sort(&grower->branches, compare_branches);
	size_t used = 0;
	vec_for_each (branch, &grower->branches) {
		grower->branch_of[branch->function] =
			(uint32_t)(branch - grower->branches.items) + 1;
		branch->first = task.first + used;
		used += branch->count;
		branch->count = 0;
	}
	const struct walk *walks = grower->walks.items + task.first;
	for (const struct walk *walk = walks; walk < walks + task.count; walk++) {
		if (walk->function == PROFILE_NONE || !grower->branch_of[walk->function])
			continue;
		struct branch *branch =
			&grower->branches.items[grower->branch_of[walk->function] - 1];
		grower->spare.items[branch->first - task.first + branch->count++] = *walk;
	}
	memcpy(grower->walks.items + task.first, grower->spare.items, used * sizeof(struct walk));
	vec_for_each (branch, &grower->branches)
		grower->branch_of[branch->function] = 0;
}

static struct pc_error *start_walks(
	const struct growing *growing, struct grower *grower, size_t row)
{
	uint32_t class = growing->histogram->frame_class[growing->rows[row].frame];
	const struct profile *profile = growing->histogram->profile;
	size_t total = 0;
	for (unsigned i = 0; i < thread_pool_jobs(growing->pool); i++)
		total += growing->growers[i].found ? growing->growers[i].found[row].entries.count :
						     0;
	grower->walks.count = 0;
	if (total > grower->walks.capacity) {
		PC_TRY_ALLOC(
			vec_reserve(&grower->walks, total) && vec_reserve(&grower->spare, total));
		pages_prefer_huge(grower->walks.items);
		pages_prefer_huge(grower->spare.items);
	}
	for (unsigned i = 0; i < thread_pool_jobs(growing->pool); i++) {
		if (!growing->growers[i].found)
			continue;
		struct u32_vec *entries = &growing->growers[i].found[row].entries;
		for (size_t at = 0; at < entries->count; at++) {
			if (at + 2 * LOOK_AHEAD < entries->count) {
				__builtin_prefetch(
					&profile->entries
						 .items[entries->items[at + 2 * LOOK_AHEAD]]);
				__builtin_prefetch(profile_stack_of(profile,
					&profile->entries.items[entries->items[at + LOOK_AHEAD]]));
			}
			grower->walks.items[grower->walks.count++] =
				start_walk(growing, class, entries->items[at]);
		}
		vec_deinit(entries);
	}
	return NULL;
}

static struct pc_error *grow_tree(void *context, size_t row, unsigned worker)
{
	const struct growing *growing = context;
	struct grower *grower = &growing->growers[worker];
	struct call_tree *tree = &growing->trees[row];
	size_t functions = growing->histogram->profile->functions.count;
	if (!grower->branch_of)
		PC_TRY_ALLOC(grower->branch_of = calloc(functions, sizeof(uint32_t)));
	PC_TRY(start_walks(growing, grower, row));

	struct call_node root = { PROFILE_NONE, .total = growing->rows[row].cells[0].children };
	PC_TRY_ALLOC(vec_push(tree, root));
	/* A row may have samples only in the other columns. */
	if (!grower->walks.count)
		return NULL;
	PC_TRY_ALLOC(vec_push(&grower->tasks, (struct task){ 0, 0, grower->walks.count }));
	while (grower->tasks.count) {
		struct task task = grower->tasks.items[--grower->tasks.count];
		PC_TRY(step(growing, grower, task, &tree->items[task.node].ending));
		split(growing, grower, task, tree->items[task.node].total.period);
		tree->items[task.node].first_child = (uint32_t)tree->count;
		tree->items[task.node].child_count = (uint32_t)grower->branches.count;
		vec_for_each (branch, &grower->branches) {
			struct task next = { (uint32_t)tree->count, branch->first, branch->count };
			struct call_node node = { branch->function, .total = branch->weight };
			PC_TRY_ALLOC(tree->count < UINT32_MAX && vec_push(tree, node) &&
				vec_push(&grower->tasks, next));
		}
	}
	return NULL;
}

struct pc_error *call_trees_build(const struct histogram *histogram, size_t first, size_t count,
	const struct call_tree_options *options, struct call_tree *trees)
{
	if (!count)
		return NULL;
	PC_DEINIT(growing)
	struct growing growing = { histogram, options, histogram->rows.items + first, trees, count,
		options->pool };
	PC_TRY_ALLOC(growing.growers = parallel_states(
			     thread_pool_jobs(growing.pool), sizeof(struct grower)));
	PC_TRY(index_rows(&growing));
	size_t slices = (histogram->profile->entries.count + SLICE_ENTRIES - 1) / SLICE_ENTRIES;
	PC_TRY(parallel_for(slices, growing.pool, file_slice, &growing));
	return parallel_for(count, growing.pool, grow_tree, &growing);
}
