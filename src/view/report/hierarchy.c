/* Builds a table for each level, links their rows, and walks them depth first. */
#include "view/report/hierarchy.h"

#include "base/map.h"
#include "view/report/chains.h"
#include "view/report/columns.h"

struct level {
	struct table own; /* unused in the last level, which is the caller's table */
	const struct table *table;
	struct columns columns;
	uint32_t *first_child, *next_sibling; /* by row; a position plus 1, or 0 */
	uint32_t next;			      /* the same, during the walk */
};

struct hierarchy {
	struct level levels[SORT_KEY_COUNT];
	struct arena arena;
};

static void hierarchy_deinit(struct hierarchy *hierarchy)
{
	for (size_t i = 0; i < SORT_KEY_COUNT; i++) {
		table_deinit(&hierarchy->levels[i].own);
		columns_deinit(&hierarchy->levels[i].columns);
	}
	arena_deinit(&hierarchy->arena);
}

/** parent is NULL for the first level. */
static struct pc_error *link_rows(struct level *parent, struct level *level)
{
	const struct histogram *above = parent ? parent->table->histogram : NULL;
	PC_DEINIT(map) struct map parents = { 0 };
	for (size_t i = 0; above && i < above->rows.count; i++) {
		struct map_entry *entry = map_insert(
			&parents, histogram_row_classes(above, &above->rows.items[i]), NULL);
		PC_TRY_ALLOC(entry);
		entry->value = i;
	}
	const struct histogram *histogram = level->table->histogram;
	for (uint32_t i = (uint32_t)histogram->rows.count; i > 0; i--) {
		uint32_t *first = &level->next;
		if (above)
			first = &parent->first_child[map_find(&parents,
				histogram_row_classes(above, &histogram->rows.items[i - 1]))
							     ->value];
		level->next_sibling[i - 1] = *first;
		*first = i;
	}
	return NULL;
}

static struct pc_error *build_levels(struct hierarchy *hierarchy, const struct table *table)
{
	unsigned count = table->order.count;
	for (unsigned i = 0; i < count; i++) {
		struct level *level = &hierarchy->levels[i];
		level->table = i + 1 < count ? &level->own : table;
		if (i + 1 < count)
			PC_TRY(table_build(
				table->profile, table->options, table->plan, i + 1, &level->own));
		level->columns.table = level->table;
		size_t rows = level->table->histogram->rows.count;
		level->first_child = arena_alloc(&hierarchy->arena, rows, sizeof(uint32_t));
		level->next_sibling = arena_alloc(&hierarchy->arena, rows, sizeof(uint32_t));
		PC_TRY_ALLOC(level->first_child && level->next_sibling);
		PC_TRY(link_rows(i ? level - 1 : NULL, level));
	}
	return NULL;
}

struct pc_error *hierarchy_put(const struct table *table, struct buf *out, int fd)
{
	PC_DEINIT(hierarchy) struct hierarchy hierarchy = { 0 };
	PC_TRY(build_levels(&hierarchy, table));
	unsigned depth = 0;
	while (depth || hierarchy.levels[0].next) {
		struct level *level = &hierarchy.levels[depth];
		if (!level->next) {
			depth--;
			continue;
		}
		uint32_t position = level->next - 1;
		const struct histogram_row *row = &level->table->histogram->rows.items[position];
		level->next = level->next_sibling[position];
		if (!table_shows(level->table, row))
			continue;
		columns_put_row(&level->columns, row, depth, out);
		PC_TRY(chains_put(level->table, position, out, fd));
		PC_TRY(buf_spill(out, fd, REPORT_OUTPUT_NAME));
		if (level->first_child[position])
			hierarchy.levels[++depth].next = level->first_child[position];
	}
	return NULL;
}
