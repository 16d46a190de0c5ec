/* Growth of vectors, and the common orders. */
#include "base/vec.h"

bool vec_grow(void *items_slot, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t most = PTRDIFF_MAX / item_size;
	if (more > most - count)
		return false;
	size_t wanted = PC_MAX(count + more, PC_MIN(*capacity * 2, most));
	wanted = PC_MAX(wanted, 4);

	void *items;
	memcpy(&items, items_slot, sizeof(items));
	items = realloc(items, wanted * item_size);
	if (!items)
		return false;
	memcpy(items_slot, &items, sizeof(items));
	*capacity = wanted;
	return true;
}

int compare_u32(const void *a, const void *b)
{
	return PC_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

int compare_u64(const void *a, const void *b)
{
	return PC_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int compare_string(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}
