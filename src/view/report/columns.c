/* Lays out titles and rows as perf does. */
#include "view/report/columns.h"

#include "base/text.h"
#include "view/report/outcome_columns.h"
#include "view/report/words.h"

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
	INDENT = 3,
	LOOK_AHEAD = 4,
	LAST_WIDTH_ROWS = 50,
	FIRST_ROWS = 1000,
	WIDTH_LIMIT = 60
};

/** The numbers before the keys. */
enum number {
	NUMBER_CHILDREN,
	NUMBER_CHILDREN_LATENCY,
	NUMBER_SELF,
	NUMBER_SELF_LATENCY,
	NUMBER_WEIGHT,
	NUMBER_SAMPLES,
	NUMBER_PERIOD,
};

static bool is_latency(enum number number)
{
	return number == NUMBER_CHILDREN_LATENCY || number == NUMBER_SELF_LATENCY;
}

static size_t number_width(enum number number)
{
	return number < NUMBER_WEIGHT ? PERCENT_WIDTH : NUMBER_WIDTH;
}

/** A bit for each that the table shows. */
static unsigned numbers_of(const struct table *table)
{
	unsigned shares =
		table->second ? 1U << NUMBER_SELF | 1U << NUMBER_SELF_LATENCY : 1U << NUMBER_SELF;
	if (table->histogram->children)
		shares |= shares >> (NUMBER_SELF - NUMBER_CHILDREN);
	return shares | (table_weight(table) ? 1U << NUMBER_WEIGHT : 0) |
		(table->options->show_samples ? 1U << NUMBER_SAMPLES : 0) |
		(table->options->show_period ? 1U << NUMBER_PERIOD : 0);
}

/** Takes the next out of a set. Of each pair of shares, the one that orders the rows is first. */
static enum number next_number(const struct table *table, unsigned *numbers)
{
	enum number number = (enum number)__builtin_ctz(*numbers);
	*numbers &= *numbers - 1;
	return number < NUMBER_WEIGHT && table_is_by_latency(table) ? number ^ 1 : number;
}

size_t columns_shares_width(const struct table *table)
{
	unsigned shares = numbers_of(table) & ((1U << NUMBER_WEIGHT) - 1);
	return (size_t)__builtin_popcount(shares) * (PERCENT_WIDTH + 2);
}

static const char *format_cell(
	struct columns *columns, const struct histogram_row *row, enum sort_key key)
{
	columns->cell.size = 0;
	histogram_format(columns->table->histogram, row, key, &columns->cell);
	return buf_string(&columns->cell);
}

/** What a key shows for a row depends on this alone. */
static uint32_t subject_of(
	const struct profile *profile, const struct histogram_row *row, enum sort_key key)
{
	if (key == SORT_DSO)
		return profile_function_of(profile, row->frame)->object;
	return sort_key_is_of_frame(key) ? row->frame : row->context;
}

static size_t measure(struct columns *columns, enum sort_key key, size_t rows)
{
	const struct table *table = columns->table;
	const struct profile *profile = table->profile;
	size_t width = strlen(sort_key_title(profile, key));
	size_t subjects = profile->objects.count + profile->frames.count + profile->contexts.count;
	PC_AUTO_FREE bool *seen = calloc(subjects + 1, sizeof(bool));
	columns->cell.failed |= !seen;
	for (size_t i = 0; seen && i < rows; i++) {
		const struct histogram_row *row = &table->histogram->rows.items[i];
		bool *subject = &seen[subject_of(profile, row, key)];
		if (*subject || !table_shows(table, row))
			continue;
		*subject = true;
		size_t needed = text_width(format_cell(columns, row, key));
		width = PC_MAX(width, needed);
	}
	return width;
}

void columns_init(struct columns *columns, const struct table *table)
{
	const struct sort_order *order = &table->histogram->order;
	size_t rows = table->histogram->rows.count;
	*columns = (struct columns){ table };
	for (unsigned i = 0; i < order->count && !table->options->separator; i++) {
		/* Nothing lines up after the last column, so only its dots need a width. */
		bool last = i + 1 == order->count;
		/* Branches and accesses have functions in the middle. One long name of C++ would
		 * push all that follows off the screen, so such a name overflows its column
		 * instead. */
		bool limited = last || table->profile->detail & PROFILE_OWN_MEASURES;
		size_t measured = last ? LAST_WIDTH_ROWS : limited ? FIRST_ROWS : rows;
		size_t width = measure(columns, order->keys[i], PC_MIN(rows, measured));
		columns->widths[i] = limited ? PC_MIN(width, WIDTH_LIMIT) : width;
	}
}

void columns_deinit(struct columns *columns)
{
	buf_deinit(&columns->cell);
}

static const char *weight_title(const struct table *table)
{
	const struct event_weight *weight = table_weight(table);
	enum weight_unit unit = weight ? weight->unit : UNIT_UNKNOWN;
	vec_for_each (event, &table->plan->events)
		if (table->profile->events.items[*event].weight.unit != unit)
			unit = UNIT_UNKNOWN;
	return (const char *[]){ "Weight", "Bytes", "Nanoseconds", "Sectors" }[unit];
}

static void put_number_titles(const struct table *table, bool dots, struct buf *out)
{
	const char *separator = table->options->separator;
	const char *titles[] = { "Children", "Latency",
		table->histogram->children ? "Self" : "Overhead", "Latency", weight_title(table),
		"Samples", "Period" };
	size_t count = table->histogram->column_count;
	size_t extra = table->options->hierarchy ? INDENT * (table->histogram->order.count - 1) : 0;
	buf_puts(out, "# ");
	for (unsigned numbers = numbers_of(table); numbers;) {
		enum number number = next_number(table, &numbers);
		size_t width = number_width(number) * count + extra;
		extra = 0;
		if (separator)
			for (size_t i = 0; i < count; i++)
				buf_printf(out, "%s%s", titles[number], separator);
		else if (dots)
			buf_repeat(out, '.', width);
		else
			buf_printf(out, "%*s", (int)width, titles[number]);
		buf_puts(out, separator ? "" : "  ");
	}
	outcome_columns_put_titles(table, dots, out);
}

static void put_key_titles(const struct columns *columns, bool dots, struct buf *out)
{
	const struct report_options *options = columns->table->options;
	const struct sort_order *order = &columns->table->histogram->order;
	for (unsigned i = 0; i < order->count; i++) {
		const char *title = sort_key_title(columns->table->profile, order->keys[i]);
		bool last = i + 1 == order->count, bare = options->separator || options->hierarchy;
		if (bare)
			title += strspn(title, " ");
		if (dots)
			buf_repeat(out, '.', bare ? strlen(title) : columns->widths[i]);
		else
			buf_printf(out, "%-*s", bare || last ? 0 : (int)columns->widths[i], title);
		if (!last)
			buf_puts(out,
				options->separator	    ?:
					!options->hierarchy ? "  " :
					dots		    ? "..." :
							      " / ");
	}
	buf_putc(out, '\n');
}

void columns_put_titles(struct columns *columns, struct buf *out)
{
	out->failed |= columns->cell.failed;
	put_number_titles(columns->table, false, out);
	put_key_titles(columns, false, out);
	if (columns->table->options->separator)
		return;
	put_number_titles(columns->table, true, out);
	put_key_titles(columns, true, out);
	buf_puts(out, "#\n");
}

static void put_number(const struct table *table, enum number number, struct measured_row row,
	uint32_t column, struct buf *out)
{
	const struct histogram_cell *cell = &row.cells[column];
	size_t width = table->options->separator ? 0 : number_width(number);
	uint64_t period = number < NUMBER_SELF || number == NUMBER_WEIGHT ? cell->children.period :
									    cell->self.period;
	if (number < NUMBER_WEIGHT)
		put_percent(
			out, percent_of(period, row.wholes[column]), width, table->options->color);
	else
		buf_decimal(
			out, number == NUMBER_SAMPLES ? cell->self.samples : period, width, ' ');
}

static void put_numbers(const struct table *table, const struct histogram_row *row, struct buf *out)
{
	const char *separator = table->options->separator;
	for (unsigned numbers = numbers_of(table); numbers;) {
		enum number number = next_number(table, &numbers);
		const struct measured_row measured = table_measure(table, row, is_latency(number));
		buf_puts(out, separator ? "" : "  ");
		for (uint32_t column = 0; column < table->histogram->column_count; column++) {
			put_number(table, number, measured, column, out);
			if (separator)
				buf_puts(out, separator);
		}
	}
	if (table->outcomes.items)
		outcome_columns_put(table, row, out);
}

/** As in perf, a separator inside a name becomes dots, so that every line has the same fields. */
static void put_field(struct buf *out, const char *text, const char *separator)
{
	size_t at = out->size, length = strlen(separator);
	text_put_printable(out, text);
	for (; length && at + length <= out->size; at++)
		if (memcmp(out->bytes + at, separator, length) == 0)
			memset(out->bytes + at, '.', length);
}

/** Gives the width of what it appends. The words for traits are our own, and need no escaping. */
static size_t put_cell(struct columns *columns, const struct histogram_row *row, enum sort_key key,
	struct buf *out)
{
	if (sort_key_subject(key) != SUBJECT_TRAITS)
		return text_put_clipped(out, format_cell(columns, row, key), SIZE_MAX);
	size_t start = out->size;
	histogram_format(columns->table->histogram, row, key, out);
	return out->size - start;
}

static void put_keys(struct columns *columns, const struct histogram_row *row, unsigned first_key,
	unsigned end_key, struct buf *out)
{
	const struct sort_order *order = &columns->table->histogram->order;
	const char *separator = columns->table->options->separator;
	for (unsigned i = first_key; i < end_key; i++) {
		bool last = i + 1 == order->count;
		if (separator) {
			const char *text = format_cell(columns, row, order->keys[i]);
			put_field(out,
				order->keys[i] == SORT_COMM ? text : text + strspn(text, " "),
				separator);
			buf_puts(out, last ? "" : separator);
			continue;
		}
		buf_puts(out, "  ");
		size_t used = put_cell(columns, row, order->keys[i], out);
		if (!last)
			buf_repeat(out, ' ', columns->widths[i] - PC_MIN(used, columns->widths[i]));
	}
}

void columns_put_row(struct columns *columns, const struct histogram_row *row, unsigned first_key,
	struct buf *out)
{
	const struct table *table = columns->table;
	buf_repeat(out, ' ', (size_t)INDENT * first_key);
	put_numbers(table, row, out);
	if (table->options->hierarchy && !table->options->separator)
		buf_repeat(out, ' ', (size_t)INDENT * (table->order.count - 1));
	put_keys(columns, row, first_key, table->histogram->order.count, out);
	buf_putc(out, '\n');
	out->failed |= columns->cell.failed;
}

/** Whether two rows read the same up to this key. */
static bool start_alike(const struct histogram *histogram, const struct histogram_row *a,
	const struct histogram_row *b, unsigned end_key)
{
	for (unsigned i = 0; i < end_key; i++)
		if (subject_of(histogram->profile, a, histogram->order.keys[i]) !=
			subject_of(histogram->profile, b, histogram->order.keys[i]))
			return false;
	return memcmp(a->cells, b->cells, histogram->column_count * sizeof(*a->cells)) == 0;
}

/** A row's name is three hops away, and the rows are in no order that those tables know.
 * Unless this is inline, GCC finds that it has no effect and drops the call. */
static PC_ALWAYS_INLINE void fetch_names_ahead(
	const struct profile *profile, const struct histogram_row *row, size_t rows_left)
{
	if (rows_left <= 3 * LOOK_AHEAD)
		return;
	__builtin_prefetch(&profile->frames.items[row[3 * LOOK_AHEAD].frame]);
	__builtin_prefetch(profile_function_of(profile, row[2 * LOOK_AHEAD].frame));
	__builtin_prefetch(profile_function_of(profile, row[LOOK_AHEAD].frame)->name);
	if (!(profile->detail & PROFILE_HARDWARE))
		return;
	const struct profile_context *contexts = profile->contexts.items;
	__builtin_prefetch(&contexts[row[3 * LOOK_AHEAD].context].data_address);
	__builtin_prefetch(&contexts[row[3 * LOOK_AHEAD].context].place);
	const struct profile_context *near = &contexts[row[LOOK_AHEAD].context];
	__builtin_prefetch(profile_traits_of(profile, near));
	__builtin_prefetch(&profile->source_words.items[near->traits]);
	if (profile->detail & PROFILE_BRANCHES)
		__builtin_prefetch(&profile->frames.items[near->source]);
}

/* Rows of branches and accesses seldom start alike. But neighbouring keys that look at one thing,
 * such as traits or a frame, read the same in every row that has that thing. So such a group of
 * keys is formatted once, and later rows copy it from the earlier line. So are the numbers. */

enum { KNOWN_SLOTS = 512 };

/** A part of an earlier line. */
struct piece {
	size_t start;
	uint32_t size; /* 0 if there is none */
	uint32_t subject;
};

struct key_group {
	enum sort_subject subject; /* SUBJECT_CONTEXT if each row has its own text */
	unsigned first_key, end_key;
	struct piece known[KNOWN_SLOTS];
};

struct key_groups {
	VEC_FIELDS(struct key_group);
};

static bool group_keys(const struct sort_order *order, struct key_groups *groups)
{
	struct key_group *group = NULL;
	for (unsigned i = 0; i < order->count; i++) {
		enum sort_key key = order->keys[i];
		enum sort_subject subject = sort_key_shows_sum(key) || sort_key_has_address(key) ?
			SUBJECT_CONTEXT :
			sort_key_subject(key);
		if (!group || group->subject != subject) {
			if (!(group = vec_add(groups)))
				return false;
			group->subject = subject;
			group->first_key = i;
		}
		group->end_key = i + 1;
	}
	return true;
}

static void put_again(struct buf *out, struct piece piece)
{
	if (buf_room(out, piece.size))
		buf_add(out, out->bytes + piece.start, piece.size);
}

static void put_group(struct columns *columns, const struct histogram_row *row,
	struct key_group *group, struct buf *out)
{
	const struct profile_context *context =
		&columns->table->profile->contexts.items[row->context];
	/* The source of a branch shares its field with the place. */
	uint32_t subject = group->subject == SUBJECT_FRAME ? row->frame :
		group->subject == SUBJECT_TRAITS	   ? context->traits :
							     context->place;
	struct piece *known = &group->known[subject % KNOWN_SLOTS];
	if (known->size && known->subject == subject) {
		put_again(out, *known);
		return;
	}
	size_t start = out->size;
	put_keys(columns, row, group->first_key, group->end_key, out);
	if (group->subject != SUBJECT_CONTEXT)
		*known = (struct piece){ start, (uint32_t)(out->size - start), subject };
}

static bool have_same_numbers(
	const struct table *table, const struct histogram_row *a, const struct histogram_row *b)
{
	return memcmp(a->cells, b->cells, table->histogram->column_count * sizeof(*a->cells)) ==
		0 &&
		(!table->outcomes.items ||
			memcmp(table_outcomes_of(table, a), table_outcomes_of(table, b),
				sizeof(struct outcomes)) == 0);
}

static void put_hardware_rows(struct columns *columns, size_t first, size_t end, struct buf *out)
{
	const struct table *table = columns->table;
	PC_DEINIT(vec) struct key_groups groups = { 0 };
	out->failed |= !group_keys(&table->histogram->order, &groups);
	const struct histogram_row *above = NULL;
	struct piece numbers = { 0 };
	for (size_t i = first; i < end; i++) {
		const struct histogram_row *row = &table->histogram->rows.items[i];
		fetch_names_ahead(table->profile, row, end - i);
		if (above && have_same_numbers(table, above, row)) {
			put_again(out, numbers);
		} else if (table_shows(table, row)) {
			numbers.start = out->size;
			put_numbers(table, row, out);
			numbers.size = (uint32_t)(out->size - numbers.start);
			above = row;
		} else {
			continue;
		}
		vec_for_each (group, &groups)
			put_group(columns, row, group, out);
		buf_putc(out, '\n');
	}
	out->failed |= columns->cell.failed;
}

/* Most rows of a long table have a sample or two, and differ from the one above only in their last
 * key. The rest of such a line is copied. */
void columns_put_rows(struct columns *columns, size_t first, size_t end, struct buf *out)
{
	const struct table *table = columns->table;
	const struct histogram *histogram = table->histogram;
	if (table->profile->detail & PROFILE_HARDWARE) {
		put_hardware_rows(columns, first, end, out);
		return;
	}
	unsigned keys = histogram->order.count, last_key = keys ? keys - 1 : 0;
	PC_DEINIT(buf) struct buf start = { 0 };
	const struct histogram_row *above = NULL;
	for (size_t i = first; i < end; i++) {
		const struct histogram_row *row = &histogram->rows.items[i];
		fetch_names_ahead(table->profile, row, end - i);
		if (!above || table->second || !start_alike(histogram, above, row, last_key)) {
			if (!table_shows(table, row))
				continue;
			start.size = 0;
			put_numbers(table, row, &start);
			put_keys(columns, row, 0, last_key, &start);
			above = row;
		}
		buf_add(out, start.bytes, start.size);
		put_keys(columns, row, last_key, keys, out);
		buf_putc(out, '\n');
	}
	out->failed |= columns->cell.failed || start.failed;
}
