/* Formats counts, sizes and lengths of time. */
#include "base/amount.h"

#include "base/clock.h"

void amount_put_count(struct buf *out, uint64_t count, const char *noun)
{
	buf_grouped(out, count);
	buf_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void amount_put_size(struct buf *out, uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;
	while (unit + 1 < PC_COUNT(units) && bytes >> (10 * (unit + 1)))
		unit++;
	uint64_t scale = 1ULL << (10 * unit);
	buf_printf(out, "%.*f %s", bytes % scale != 0, (double)bytes / (double)scale, units[unit]);
}

void amount_put_time(struct buf *out, uint64_t ns)
{
	if (ns >= NS_PER_S)
		buf_printf(out, "%.2f s", (double)ns / NS_PER_S);
	else
		buf_printf(out, "%.*f ms",
			!ns || ns >= 100 * NS_PER_MS ? 0 :
				ns >= NS_PER_MS	     ? 1 :
						       3,
			(double)ns / NS_PER_MS);
}
