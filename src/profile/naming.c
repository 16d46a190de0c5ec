/* Walks an object's addresses in rising order, so that neighbours share one look-up. */
#include "profile/naming.h"

#include "symbols/binary.h"

/** A frame by its names, before equal ones are made one. */
struct draft {
	const char *name; /* NULL if there is no symbol */
	const char *file;
	uint64_t start;	 /* where there is no symbol: what stands for its name */
	uint64_t offset; /* where offsets are wanted */
	uint32_t line;
	bool inlined, bounded;
	uint32_t position; /* in run_frames */
};

struct drafts {
	VEC_FIELDS(struct draft);
};

/** A radix sort: there can be millions, and few of their bytes differ. */
static struct pc_error *sort_spots(struct wanted_spots *spots)
{
	uint64_t differing = 0;
	vec_for_each (spot, spots)
		differing |= spot->offset ^ spots->items[0].offset;
	PC_AUTO_FREE struct wanted_spot *spare = reallocarray(NULL, spots->count, sizeof(*spare));
	PC_TRY_ALLOC(spare);
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(differing >> shift & 0xff))
			continue;
		size_t starts[257] = { 0 };
		vec_for_each (spot, spots)
			starts[(spot->offset >> shift & 0xff) + 1]++;
		for (size_t i = 1; i < 256; i++)
			starts[i] += starts[i - 1];
		vec_for_each (spot, spots)
			spare[starts[spot->offset >> shift & 0xff]++] = *spot;
		struct wanted_spot *sorted = spare;
		spare = spots->items;
		spots->items = sorted;
		spots->capacity = spots->count;
	}
	return NULL;
}

static int compare_text(const char *a, const char *b)
{
	if (a == b || !a || !b)
		return PC_COMPARE(!!a, !!b);
	return strcmp(a, b);
}

static int compare_functions(const struct draft *x, const struct draft *y)
{
	if (!x->name && !y->name)
		return PC_COMPARE(x->start, y->start);
	return compare_text(x->name, y->name) ?: PC_COMPARE(x->inlined, y->inlined);
}

static int compare_drafts(const void *a, const void *b)
{
	const struct draft *x = a, *y = b;
	return compare_functions(x, y)		 ?:
		PC_COMPARE(x->offset, y->offset) ?:
		compare_text(x->file, y->file)	 ?:
						   PC_COMPARE(x->line, y->line);
}

static struct pc_error *add_draft(const struct naming *naming, struct drafts *drafts,
	struct draft draft, const struct source_frame *source)
{
	if (!(naming->detail & PROFILE_OFFSETS))
		draft.offset = 0;
	if (source && source->file && naming->detail & PROFILE_LINES) {
		draft.file = source->file;
		draft.line = source->line;
	}
	draft.position = (uint32_t)drafts->count;
	PC_TRY_ALLOC(drafts->count < INT32_MAX && vec_push(drafts, draft));
	return NULL;
}

static struct pc_error *draft_spot(const struct naming *naming, struct wanted_spot *spot,
	struct draft own, struct binary *with_source, struct drafts *drafts)
{
	struct source_frames source = { 0 };
	if (with_source)
		PC_TRY(binary_source(with_source, spot->offset, &source));
	size_t first = drafts->count;
	/* Without inlined frames, the line is still the innermost: that is where the time went. */
	const struct source_frame *line = source.count ? source.items : NULL;
	for (; line && naming->detail & PROFILE_INLINES && line + 1 < source.items + source.count;
		line++)
		if (line->function)
			PC_TRY(add_draft(naming, drafts,
				(struct draft){
					line->function, .offset = spot->offset, .inlined = true },
				line));
	PC_TRY(add_draft(naming, drafts, own, line));
	spot->run = (struct frame_run){ (uint32_t)first, (uint32_t)(drafts->count - first) };
	return NULL;
}

/** The function at an offset. last is the one before it, which spares most searches for bounds. */
static struct draft find_function(
	const struct naming *naming, struct binary *binary, uint64_t offset, struct symbol *last)
{
	if (!binary)
		return (struct draft){ naming->only_name, .start = offset, .offset = offset };
	if (binary_find(binary, offset, last))
		return (struct draft){ last->name, .offset = offset };
	bool bounded = (!last->name && offset - last->start < last->end - last->start) ||
		binary_find_bounds(binary, offset, last);
	return (struct draft){
		.start = bounded ? last->start : offset, .offset = offset, .bounded = bounded
	};
}

static struct pc_error *draft_part(
	struct naming *naming, struct wanted_spots *spots, struct drafts *drafts)
{
	struct binary *binary = spots->binary;
	PC_TRY(sort_spots(spots));
	if (binary)
		PC_TRY(binary_load(binary));
	bool with_source = binary && naming->detail & (PROFILE_LINES | PROFILE_INLINES) &&
		binary_has_source(binary);
	bool by_function = !with_source && !(naming->detail & PROFILE_OFFSETS);
	struct draft previous = { 0 };
	struct symbol last = { 0 };
	vec_for_each (spot, spots) {
		bool repeated = spot > spots->items && spot->offset == spot[-1].offset;
		struct draft own =
			repeated ? previous : find_function(naming, binary, spot->offset, &last);
		bool alike = own.name ? own.name == previous.name :
					previous.bounded && own.start == previous.start;
		if (repeated || (by_function && alike))
			spot->run = spot[-1].run;
		else
			PC_TRY(draft_spot(naming, spot, own, with_source ? binary : NULL, drafts));
		previous = own;
	}
	if (binary && !naming->problem)
		naming->problem = binary_problem(binary);
	return NULL;
}

static struct pc_error *add_function(struct naming *naming, const struct draft *draft)
{
	struct profile_function function = { draft->name, 0, draft->name, draft->inlined,
		draft->name || draft->bounded };
	if (!draft->name) {
		char text[] = "0x0000000000000000";
		char *digit = text + sizeof(text) - 2;
		for (uint64_t rest = draft->start; rest; rest >>= 4)
			*digit-- = "0123456789abcdef"[rest & 15];
		function.name = arena_text(&naming->arena, text, sizeof(text) - 1);
	}
	PC_TRY_ALLOC(function.name && vec_push(&naming->functions, function));
	return NULL;
}

struct pc_error *naming_run(struct naming *naming)
{
	PC_DEINIT(vec) struct drafts drafts = { 0 };
	vec_for_each (part, &naming->parts)
		PC_TRY(draft_part(naming, *part, &drafts));
	PC_TRY_ALLOC(vec_reserve(&naming->run_frames, drafts.count));
	naming->run_frames.count = drafts.count;
	vec_sort(&drafts, compare_drafts);
	vec_for_each (draft, &drafts) {
		bool first = draft == drafts.items;
		if (first || compare_functions(draft - 1, draft))
			PC_TRY(add_function(naming, draft));
		if (first || compare_drafts(draft - 1, draft)) {
			struct profile_frame frame = { (uint32_t)naming->functions.count - 1,
				draft->line, draft->file, draft->offset };
			PC_TRY_ALLOC(vec_push(&naming->frames, frame));
		}
		naming->run_frames.items[draft->position] = (uint32_t)naming->frames.count - 1;
	}
	return NULL;
}

static bool keep_text(struct naming *naming, const char **text)
{
	return !*text || (*text = arena_string(&naming->arena, *text));
}

struct pc_error *naming_unload(struct naming *naming)
{
	vec_for_each (function, &naming->functions)
		PC_TRY_ALLOC(!function->named || keep_text(naming, &function->name));
	vec_for_each (frame, &naming->frames)
		PC_TRY_ALLOC(keep_text(naming, &frame->file));
	PC_TRY_ALLOC(keep_text(naming, &naming->problem));
	vec_for_each (part, &naming->parts)
		if ((*part)->binary)
			binary_unload((*part)->binary);
	return NULL;
}

void naming_deinit(struct naming *naming)
{
	vec_deinit(&naming->parts);
	vec_deinit(&naming->functions);
	vec_deinit(&naming->frames);
	vec_deinit(&naming->run_frames);
	arena_deinit(&naming->arena);
}
