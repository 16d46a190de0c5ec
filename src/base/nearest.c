/* Keeps the few best of many candidate names. */
#include "base/nearest.h"

#include <stdio.h>

#include "base/text.h"

void nearest_offer(struct nearest *nearest, const char *likeness, const char *name)
{
	size_t length = strlen(nearest->typed), allowed = PC_MIN(1 + length / 4, 4);
	size_t distance = text_distance(nearest->typed, likeness);
	if (distance > allowed && length >= 4 && strcasestr(likeness, nearest->typed))
		distance = allowed;
	if (distance > allowed || strcmp(nearest->typed, name) == 0 ||
		strlen(name) >= sizeof(nearest->best[0].name))
		return;

	size_t place = 0;
	for (; place < nearest->count && nearest->best[place].distance <= distance; place++)
		if (strcmp(nearest->best[place].name, name) == 0)
			return;
	if (place == NEAREST_COUNT)
		return;
	nearest->count = PC_MIN(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > place; i--)
		nearest->best[i] = nearest->best[i - 1];
	nearest->best[place].distance = distance;
	snprintf(nearest->best[place].name, sizeof(nearest->best[place].name), "%s", name);
}

struct pc_error *nearest_advise(const struct nearest *nearest, struct pc_error *error)
{
	if (!nearest->count)
		return error;
	PC_DEINIT(buf) struct buf names = { 0 };
	for (size_t i = 0; i < nearest->count; i++) {
		if (i)
			buf_puts(&names, i + 1 == nearest->count ? " or " : ", ");
		buf_printf(&names, "'%s'", nearest->best[i].name);
	}
	return pc_error_advise(error, "did you mean %s?", buf_string(&names));
}
