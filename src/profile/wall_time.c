/* Adds time on and off the CPU, in one unit. */
#include "profile/wall_time.h"

#include "profile/histogram.h"

static int compare_rows(const void *a, const void *b)
{
	const struct wall_row *x = a, *y = b;
	return PC_COMPARE(y->wall_ns, x->wall_ns) ?:
		PC_COMPARE(x->level, y->level)	  ?:
		PC_COMPARE(x->frame, y->frame)	  ?:
						    PC_COMPARE(x->context, y->context);
}

struct pc_error *wall_rows_find(const struct profile *profile, const struct account *account,
	struct thread_pool *pool, struct wall_rows *rows)
{
	const uint32_t events[] = { account->off_cpu_event, account->event };
	const struct histogram_options options = {
		.order = { { SORT_COMM, SORT_SYMBOL }, 2 },
		.events = events,
		.event_count = PC_COUNT(events),
		.by_state = true,
		.children = true,
		.pool = pool,
	};
	PC_SCOPED(histogram) struct histogram *histogram = NULL;
	PC_TRY(histogram_create(profile, &options, &histogram));
	vec_for_each (from, &histogram->rows) {
		struct wall_row row = { from->context, from->frame, from->level };
		for (int state = 0; state < STATE_COUNT; state++) {
			row.state_ns[state] = from->cells[state].children.period;
			if (state == STATE_RUNNING)
				row.state_ns[state] = (uint64_t)((double)row.state_ns[state] *
					account->ns_per_period);
			row.wall_ns += row.state_ns[state];
		}
		PC_TRY_ALLOC(vec_push(rows, row));
	}
	vec_sort(rows, compare_rows);
	return NULL;
}
