/* Walks an object's addresses in rising order, so that neighbours share one look-up. */
#include "profile/naming.h"

#include "base/radix_sort.h"
#include "symbols/binary.h"

/** So few are not worth waking a thread for. */
enum { FEW_SPOTS = 4096 };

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

static PC_ALWAYS_INLINE uint64_t offset_of_spot(const void *spot, unsigned word)
{
	return ((const struct wanted_spot *)spot)->offset;
}

static int compare_text(const char *a, const char *b)
{
	if (a == b || !a || !b)
		return PC_COMPARE(!!a, !!b);
	return strcmp(a, b);
}

static inline int compare_functions(const struct draft *x, const struct draft *y)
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

/** The last look-up, whose answer the next offsets mostly share. */
struct look_up {
	uint64_t alike_until; /* binary_find() answers alike below this offset */
	struct symbol symbol; /* without a name: the bounds of the last function that had none */
	bool named;
};

static inline struct draft find_function(
	const struct naming *naming, struct binary *binary, uint64_t offset, struct look_up *last)
{
	struct symbol *symbol = &last->symbol;
	if (!binary)
		return (struct draft){ naming->only_name, .start = offset, .offset = offset };
	if (offset >= last->alike_until) {
		last->named = binary_find(binary, offset, symbol);
		last->alike_until = binary_alike_until(binary, offset);
	}
	if (last->named)
		return (struct draft){ symbol->name, .offset = offset };
	bool bounded = (!symbol->name && offset - symbol->start < symbol->end - symbol->start) ||
		binary_find_bounds(binary, offset, symbol);
	return (struct draft){
		.start = bounded ? symbol->start : offset, .offset = offset, .bounded = bounded
	};
}

static struct pc_error *draft_part(void *context, size_t part, unsigned worker)
{
	const struct naming *naming = context;
	struct wanted_spots *spots = naming->parts.items[part];
	struct drafts *drafts = &spots->drafts;
	struct binary *binary = spots->binary;
	PC_TRY_ALLOC(vec_radix_sort(spots, offset_of_spot, 1));
	if (binary)
		PC_TRY(binary_load(binary));
	bool with_source = binary && naming->detail & (PROFILE_LINES | PROFILE_INLINES) &&
		binary_has_source(binary);
	bool by_function = !with_source && !(naming->detail & PROFILE_OFFSETS);
	struct draft previous = { 0 };
	struct look_up last = { 0 };
	vec_for_each (spot, spots) {
		if (spot > spots->items && spot->offset == previous.offset) {
			spot->run = spot[-1].run;
			continue;
		}
		struct draft own = find_function(naming, binary, spot->offset, &last);
		bool alike = own.name ? own.name == previous.name :
					previous.bounded && own.start == previous.start;
		if (by_function && alike)
			spot->run = spot[-1].run;
		else
			PC_TRY(draft_spot(naming, spot, own, with_source ? binary : NULL, drafts));
		previous = own;
	}
	return NULL;
}

static struct pc_error *join_parts(struct naming *naming, struct drafts *drafts)
{
	vec_for_each (part, &naming->parts) {
		struct wanted_spots *spots = *part;
		spots->first_draft = (uint32_t)drafts->count;
		if (!drafts->items) {
			*drafts = spots->drafts;
			spots->drafts = (struct drafts){ 0 };
		}
		PC_TRY_ALLOC(drafts->count + spots->drafts.count < INT32_MAX &&
			vec_append(drafts, spots->drafts.items, spots->drafts.count));
		vec_deinit(&spots->drafts);
		if (spots->binary && !naming->problem)
			naming->problem = binary_problem(spots->binary);
	}
	for (uint32_t i = 0; i < drafts->count; i++)
		drafts->items[i].position = i;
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

/** Drafts without a name come first. They can be very many, and are often in order already. */
static struct pc_error *sort_drafts(struct drafts *drafts)
{
	PC_DEINIT(vec) struct drafts named = { 0 };
	struct drafts unnamed = { drafts->items };
	bool in_order = true;
	vec_for_each (draft, drafts) {
		if (draft->name) {
			PC_TRY_ALLOC(vec_push(&named, *draft));
			continue;
		}
		in_order &= !unnamed.count ||
			compare_drafts(&unnamed.items[unnamed.count - 1], draft) <= 0;
		unnamed.items[unnamed.count++] = *draft;
	}
	if (!in_order)
		vec_sort(&unnamed, compare_drafts);
	vec_sort(&named, compare_drafts);
	if (named.count)
		memcpy(drafts->items + unnamed.count, named.items,
			named.count * sizeof(struct draft));
	return NULL;
}

/** Where nothing is mapped, each address is a function and a frame, so no drafts are needed. Chains
 * through code without frame pointers hold very many such addresses. */
static struct pc_error *name_strays(struct naming *naming, struct wanted_spots *spots)
{
	PC_TRY_ALLOC(vec_radix_sort(spots, offset_of_spot, 1));
	PC_TRY_ALLOC(spots->count < INT32_MAX && vec_reserve(&naming->functions, spots->count) &&
		vec_reserve(&naming->frames, spots->count) &&
		vec_reserve(&naming->run_frames, spots->count));
	uint64_t offset = 0; /* of the spot before, whose run has taken its place */
	vec_for_each (spot, spots) {
		if (spot == spots->items || spot->offset != offset) {
			offset = spot->offset;
			uint32_t number = (uint32_t)naming->frames.count++;
			PC_TRY(add_function(naming, &(struct draft){ .start = spot->offset }));
			naming->frames.items[number] = (struct profile_frame){ number,
				.offset = naming->detail & PROFILE_OFFSETS ? spot->offset : 0 };
			naming->run_frames.items[naming->run_frames.count++] = number;
		}
		spot->run = (struct frame_run){ (uint32_t)naming->frames.count - 1, 1 };
	}
	return NULL;
}

struct pc_error *naming_run(struct naming *naming, struct thread_pool *pool)
{
	if (naming->parts.count == 1 && !naming->parts.items[0]->binary && !naming->only_name)
		return name_strays(naming, naming->parts.items[0]);
	PC_DEINIT(vec) struct drafts drafts = { 0 };
	bool few = naming->spot_count < FEW_SPOTS;
	PC_TRY(parallel_for(naming->parts.count, few ? NULL : pool, draft_part, naming));
	PC_TRY(join_parts(naming, &drafts));
	PC_TRY_ALLOC(vec_reserve(&naming->run_frames, drafts.count) &&
		vec_reserve(&naming->frames, drafts.count));
	naming->run_frames.count = drafts.count;
	PC_TRY(sort_drafts(&drafts));
	vec_for_each (draft, &drafts) {
		bool first = draft == drafts.items;
		bool new_function = first || compare_functions(draft - 1, draft);
		if (new_function)
			PC_TRY(add_function(naming, draft));
		if (new_function || compare_drafts(draft - 1, draft)) {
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
