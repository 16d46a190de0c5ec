/* Names each distinct address of all tallies once, and makes the objects, functions and frames.
 *
 * Every object is a job of its own: its addresses are sorted, its binary is loaded, and its frames
 * are numbered from 0. The objects' lists are then laid end to end.
 */
#include "base/atomics.h"
#include "base/map.h"
#include "base/parallel.h"
#include "perfdata/format.h"
#include "profile/merge.h"
#include "profile/naming.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"

/** An object of one input. */
struct origin {
	struct profile_object object;
	uint64_t key; /* input << 32 | its number there */
	struct wanted_spots spots;
};

struct framing {
	struct merge *merge;
	VEC(struct origin) origins;
	VEC(struct naming) namings; /* by the profile's object */
	struct u32_vec order;	    /* of namings: the most work first */
	size_t done;
};

static void framing_deinit(struct framing *framing)
{
	vec_for_each (origin, &framing->origins)
		vec_deinit(&origin->spots);
	vec_for_each (naming, &framing->namings)
		naming_deinit(naming);
	vec_deinit(&framing->origins);
	vec_deinit(&framing->namings);
	vec_deinit(&framing->order);
}

static char level_of_mode(unsigned mode)
{
	switch (mode) {
	case PERF_RECORD_MISC_KERNEL:
		return 'k';
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return 'g';
	case PERF_RECORD_MISC_GUEST_USER:
		return 'u';
	case PERF_RECORD_MISC_HYPERVISOR:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return 'H';
	default:
		return '.';
	}
}

static char level_of_object(const struct object *object)
{
	enum binary_kind kind = object->id->kind;
	if (kind == BINARY_KERNEL || kind == BINARY_MODULE || kind == BINARY_KSYMBOL)
		return 'k';
	return strncmp(object->name, "[guest.", 7) == 0 ? 'g' : '.';
}

static struct pc_error *describe_origin(struct profile *profile, struct origin *origin)
{
	uint32_t number = (uint32_t)origin->key;
	if (number >= OBJECT_UNMAPPED) {
		const char *name = number == OBJECT_OTHER ? "[other]" :
			number == OBJECT_NO_STACK	  ? "[no stack]" :
							    "[unknown]";
		origin->object = (struct profile_object){ .name = name,
			.path = name,
			.build_id = "",
			.level = level_of_mode(number - OBJECT_UNMAPPED) };
		return NULL;
	}
	const struct input *input = profile->inputs.items[origin->key >> 32];
	const struct object *object = tasks_object(input->tasks, number);
	PC_TRY(binary_store_get(input->binaries, object->id, &origin->spots.binary));
	if (input->prepare_binary)
		input->prepare_binary(input->context, object, origin->spots.binary);
	origin->object = (struct profile_object){
		.name = object->name,
		.path = object->path,
		.build_id = arena_string(&profile->arena, build_id_hex(&object->id->build_id).text),
		.binary = origin->spots.binary,
		.level = level_of_object(object),
	};
	PC_TRY_ALLOC(origin->object.build_id);
	return NULL;
}

static struct pc_error *find_origin(
	struct framing *framing, struct map *index, uint64_t key, size_t *ret)
{
	bool added;
	struct map_entry *known = map_insert(index, key, &added);
	PC_TRY_ALLOC(known);
	*ret = known->value = added ? framing->origins.count : known->value;
	if (!added)
		return NULL;
	PC_TRY_ALLOC(vec_push(&framing->origins, (struct origin){ .key = key }));
	return describe_origin(framing->merge->profile, &framing->origins.items[*ret]);
}

static struct pc_error *gather_spots(
	struct framing *framing, struct map *index, struct merge_source *source)
{
	const struct tally *tally = source->tally;
	struct merge *merge = framing->merge;
	const struct spot *spots = tally->counts.spots.items;
	const size_t count = tally->counts.spots.count;
	PC_TRY_ALLOC(source->frames = arena_alloc(&merge->scratch, count, sizeof(uint32_t)));
	if (merge->profile->detail & PROFILE_INLINES)
		PC_TRY_ALLOC(
			source->runs = arena_alloc(&merge->scratch, count, sizeof(*source->runs)));

	struct {
		uint32_t object; /* plus 1 */
		size_t origin;
	} recent[251] = { 0 };
	struct wanted_spot wanted = { .source = (uint32_t)(source - merge->sources.items) };
	for (; wanted.number < count; wanted.number++) {
		uint32_t object = spots[wanted.number].object, at = object % PC_COUNT(recent);
		if (PC_UNLIKELY(recent[at].object != object + 1)) {
			recent[at].object = object + 1;
			PC_TRY(find_origin(framing, index,
				(uint64_t)tally->options.input << 32 | object, &recent[at].origin));
		}
		struct wanted_spots *of_origin = &framing->origins.items[recent[at].origin].spots;
		wanted.offset = spots[wanted.number].offset;
		PC_TRY_ALLOC(vec_push(of_origin, wanted));
	}
	return NULL;
}

static int compare_objects(const struct profile_object *x, const struct profile_object *y)
{
	return strcmp(x->name, y->name)		 ?:
		strcmp(x->path, y->path)	 ?:
		strcmp(x->build_id, y->build_id) ?:
						   PC_COMPARE(x->level, y->level);
}

static int compare_origins(const void *a, const void *b)
{
	const struct origin *x = a, *y = b;
	return compare_objects(&x->object, &y->object) ?: PC_COMPARE(x->key, y->key);
}

/** Two files at one path may hold different code, unless a build id says otherwise. */
static bool is_same_object(const struct origin *a, const struct origin *b)
{
	return compare_objects(&a->object, &b->object) == 0 &&
		(!a->spots.binary || *a->object.build_id ||
			binary_identity(a->spots.binary)->kind != BINARY_FILE);
}

static struct pc_error *make_objects(struct framing *framing)
{
	struct profile *profile = framing->merge->profile;
	vec_sort(&framing->origins, compare_origins);
	vec_for_each (origin, &framing->origins) {
		if (origin == framing->origins.items || !is_same_object(origin - 1, origin)) {
			bool is_stand_in = (uint32_t)origin->key >= OBJECT_OTHER;
			struct naming naming = { .detail = profile->detail,
				.only_name = is_stand_in ? origin->object.name : NULL };
			PC_TRY_ALLOC(vec_push(&framing->order, (uint32_t)profile->objects.count) &&
				vec_push(&profile->objects, origin->object) &&
				vec_push(&framing->namings, naming));
		}
		struct naming *naming = &framing->namings.items[framing->namings.count - 1];
		PC_TRY_ALLOC(vec_push(&naming->parts, &origin->spots));
		naming->spot_count += origin->spots.count;
	}
	return NULL;
}

static int compare_work(const void *a, const void *b, void *context)
{
	const struct naming *namings = context;
	return PC_COMPARE(
		namings[*(const uint32_t *)b].spot_count, namings[*(const uint32_t *)a].spot_count);
}

static struct pc_error *name_object(void *context, size_t item, unsigned worker)
{
	struct framing *framing = context;
	uint32_t number = framing->order.items[item];
	struct naming *naming = &framing->namings.items[number];
	PC_TRY(naming_run(naming));
	if (framing->merge->request->frugal)
		PC_TRY(naming_unload(naming));
	framing->merge->profile->objects.items[number].why_unnamed = naming->problem;
	gauge_add(&framing->done, 1);
	if (worker == 0)
		progress_update(framing->merge->request->progress, "naming",
			gauge_read(&framing->done), framing->order.count);
	return NULL;
}

/** Finds where each object's lists go in the profile's, and makes room. */
static struct pc_error *lay_out(struct framing *framing)
{
	struct merge *merge = framing->merge;
	struct profile *profile = merge->profile;
	size_t functions = 0, frames = 0, run_frames = 0;
	vec_for_each (naming, &framing->namings) {
		naming->first_function = (uint32_t)functions;
		naming->first_frame = (uint32_t)frames;
		naming->first_run_frame = (uint32_t)run_frames;
		functions += naming->functions.count;
		frames += naming->frames.count;
		run_frames += naming->run_frames.count;
		arena_adopt(&profile->arena, &naming->arena);
	}
	if (frames >= INT32_MAX || run_frames >= INT32_MAX)
		return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("narrow it with --time or --comms"),
			"the profile has over two billion distinct frames");
	PC_TRY_ALLOC(vec_reserve(&profile->functions, functions) &&
		vec_reserve(&profile->frames, frames) &&
		vec_reserve(&merge->run_frames, run_frames));
	profile->functions.count = functions;
	profile->frames.count = frames;
	merge->run_frames.count = run_frames;
	return NULL;
}

static struct pc_error *copy_object(void *context, size_t item, unsigned worker)
{
	const struct framing *framing = context;
	struct merge *merge = framing->merge;
	uint32_t number = framing->order.items[item];
	const struct naming *naming = &framing->namings.items[number];
	for (size_t i = 0; i < naming->functions.count; i++) {
		struct profile_function function = naming->functions.items[i];
		function.object = number;
		merge->profile->functions.items[naming->first_function + i] = function;
	}
	for (size_t i = 0; i < naming->frames.count; i++) {
		struct profile_frame frame = naming->frames.items[i];
		frame.function += naming->first_function;
		merge->profile->frames.items[naming->first_frame + i] = frame;
	}
	for (size_t i = 0; i < naming->run_frames.count; i++)
		merge->run_frames.items[naming->first_run_frame + i] =
			naming->run_frames.items[i] + naming->first_frame;
	vec_for_each (part, &naming->parts)
		vec_for_each (spot, *part) {
			struct merge_source *source = &merge->sources.items[spot->source];
			source->frames[spot->number] =
				naming->run_frames.items[spot->run.first] + naming->first_frame;
			if (source->runs)
				source->runs[spot->number] = (struct frame_run){
					spot->run.first + naming->first_run_frame, spot->run.count
				};
		}
	return NULL;
}

struct pc_error *merge_frames(struct merge *merge)
{
	PC_DEINIT(framing) struct framing framing = { merge };
	PC_DEINIT(map) struct map index = { 0 };
	vec_for_each (source, &merge->sources)
		PC_TRY(gather_spots(&framing, &index, source));
	PC_TRY(make_objects(&framing));
	size_t count = framing.order.count;
	if (count > 1)
		qsort_r(framing.order.items, count, sizeof(uint32_t), compare_work,
			framing.namings.items);
	PC_TRY(parallel_for(
		count, merge->request->frugal ? NULL : merge->pool, name_object, &framing));
	PC_TRY(lay_out(&framing));
	return parallel_for(count, merge->pool, copy_object, &framing);
}
