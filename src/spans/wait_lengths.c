/* Keeps the lengths in a sparse array, whose pages go to a file when others need their place.
 *
 * The array has a block for each region of the recording in which a wait began. A block has a slot
 * for each place where a sample can start. A slot holds the length plus 1, so a hole reads as
 * unknown. Most waits end soon after they begin, so both writing and reading go through the pages
 * nearly in order.
 */
#include "spans/wait_lengths.h"

#include "base/file.h"
#include "perfdata/header.h"
#include "spans/off_cpu.h"

#define REGION_BYTES ((uint64_t)1 << 20)
#define FILE_NAME "a temporary file of waits"

/* The numbers of pages are primes, so that the same page of different blocks seldom collides. */
enum { PAGE_SLOTS = 64, KEPT_PAGES = 2039, CACHED_PAGES = 509 };

struct length_page {
	uint64_t number; /* from 1; 0 if it is not in use */
	uint64_t slots[PAGE_SLOTS];
};

struct wait_lengths {
	struct map block_by_region;
	uint64_t sample_bytes;		      /* no two samples start closer than this */
	int fd;				      /* -1 until a page is written */
	struct length_page pages[KEPT_PAGES]; /* these are newer than the file's */
};

/** The first page's slots are not used, so that no page has the number 0. */
static uint64_t slot_of(const struct wait_lengths *lengths, uint64_t block, uint64_t position)
{
	uint64_t block_slots = REGION_BYTES / lengths->sample_bytes + 1;
	return PAGE_SLOTS + block * block_slots + position % REGION_BYTES / lengths->sample_bytes;
}

static struct pc_error *read_page(
	const struct wait_lengths *lengths, uint64_t number, struct length_page *page)
{
	size_t size;
	*page = (struct length_page){ 0 };
	if (lengths->fd >= 0)
		PC_TRY(file_read_at(lengths->fd, page->slots, sizeof(page->slots),
			number * sizeof(page->slots), FILE_NAME, &size));
	page->number = number;
	return NULL;
}

static struct pc_error *write_page(struct wait_lengths *lengths, const struct length_page *page)
{
	if (lengths->fd < 0)
		PC_TRY(file_make_temporary(&lengths->fd));
	ssize_t written = pwrite(lengths->fd, page->slots, sizeof(page->slots),
		(off_t)(page->number * sizeof(page->slots)));
	if (written == sizeof(page->slots))
		return NULL;
	return pc_error_os(written < 0 ? errno : ENOSPC,
		PC_REMEDY("set TMPDIR to a folder with more room"), "cannot write " FILE_NAME);
}

static struct pc_error *keep_length(void *context, size_t part, const struct wait *wait)
{
	struct wait_lengths *lengths = context;
	bool added;
	if (!wait->has_stack)
		return NULL;
	struct map_entry *block =
		map_insert(&lengths->block_by_region, wait->position / REGION_BYTES, &added);
	PC_TRY_ALLOC(block);
	if (added)
		block->value = lengths->block_by_region.count - 1;

	uint64_t slot = slot_of(lengths, block->value, wait->position), number = slot / PAGE_SLOTS;
	struct length_page *page = &lengths->pages[number % KEPT_PAGES];
	if (page->number != number) {
		if (page->number)
			PC_TRY(write_page(lengths, page));
		PC_TRY(read_page(lengths, number, page));
	}
	page->slots[slot % PAGE_SLOTS] = wait->sample->period + 1;
	return NULL;
}

struct pc_error *wait_lengths_create(
	const struct input *input, struct thread_pool *pool, struct wait_lengths **ret)
{
	*ret = NULL;
	if (!input->has_waits)
		return NULL;
	struct wait_lengths *lengths = calloc(1, sizeof(*lengths));
	PC_TRY_ALLOC(lengths);
	lengths->fd = -1;
	lengths->sample_bytes = input->header->events.items[input->wait_event].layout.fixed_size;
	struct pc_error *error =
		off_cpu_read(&input, 1, pool, &(struct wait_sink){ keep_length, 1, lengths });
	if (error)
		wait_lengths_destroy(lengths);
	else
		*ret = lengths;
	return error;
}

void wait_lengths_destroy(struct wait_lengths *lengths)
{
	if (!lengths)
		return;
	map_deinit(&lengths->block_by_region);
	pc_close(&lengths->fd);
	free(lengths);
}

void wait_length_cache_deinit(struct wait_length_cache *cache)
{
	free(PC_MOVE(cache->pages));
}

struct pc_error *wait_lengths_find(const struct wait_lengths *lengths,
	struct wait_length_cache *cache, uint64_t position, uint64_t *ret_ns)
{
	const struct map_entry *block =
		map_find(&lengths->block_by_region, position / REGION_BYTES);
	*ret_ns = WAIT_LENGTH_UNKNOWN;
	if (!block)
		return NULL;
	uint64_t slot = slot_of(lengths, block->value, position), number = slot / PAGE_SLOTS;
	const struct length_page *page = &lengths->pages[number % KEPT_PAGES];
	if (page->number != number) {
		cache->pages = cache->pages ?: calloc(CACHED_PAGES, sizeof(*cache->pages));
		PC_TRY_ALLOC(cache->pages);
		struct length_page *cached = &cache->pages[number % CACHED_PAGES];
		if (cached->number != number)
			PC_TRY(read_page(lengths, number, cached));
		page = cached;
	}
	*ret_ns = page->slots[slot % PAGE_SLOTS] - 1;
	return NULL;
}
