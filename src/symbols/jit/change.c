/* Tells how a runtime's file has changed between two looks, and when. */
#include "symbols/jit/change.h"

#include <unistd.h>

#include "base/hash.h"
#include "symbols/files/cache_files.h"

enum { END_SIZE = 2048 };

uint64_t jit_hash_ends(int fd, uint64_t size)
{
	char bytes[2 * END_SIZE];
	size_t head = PC_MIN(size, END_SIZE), tail = PC_MIN(size - head, END_SIZE);
	bool whole = pread(fd, bytes, head, 0) == (ssize_t)head &&
		pread(fd, bytes + head, tail, (off_t)(size - tail)) == (ssize_t)tail;
	return whole ? hash_bytes(bytes, head + tail) : 0;
}

static bool is_same_file(const struct jit_seen *seen, const struct stat *status)
{
	return seen->inode == status->st_ino && seen->device == status->st_dev;
}

bool jit_is_as_seen(const struct jit_seen *seen, const struct stat *status)
{
	return seen->settled && is_same_file(seen, status) &&
		seen->size == (uint64_t)status->st_size &&
		seen->stamp_ns == cache_timespec_ns(status->st_mtim);
}

enum jit_change jit_look_again(struct jit_seen *seen, int fd, const struct stat *status)
{
	if (jit_is_as_seen(seen, status))
		return JIT_SAME;
	const struct jit_seen before = *seen;
	uint64_t size = (uint64_t)status->st_size, stamp_ns = cache_timespec_ns(status->st_mtim);
	bool settled = clock_read_ns(CLOCK_REALTIME) - stamp_ns > JIT_STAMP_SLACK_NS;
	*seen = (struct jit_seen){ status->st_dev, status->st_ino, size, jit_hash_ends(fd, size),
		stamp_ns, settled };
	if (!is_same_file(&before, status) || size < before.size ||
		jit_hash_ends(fd, before.size) != before.hash)
		return JIT_ANEW;
	return size > before.size ? JIT_GROWN : JIT_SAME;
}

uint64_t jit_monotonic_of(uint64_t wall_ns)
{
	uint64_t wall_now_ns = clock_read_ns(CLOCK_REALTIME), now_ns = clock_now_ns();
	return now_ns - PC_MIN(wall_now_ns - PC_MIN(wall_ns, wall_now_ns), now_ns - 1);
}

uint64_t jit_monotonic_of_boot(uint64_t boot_ns)
{
	uint64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - boot_ns, now_ns = clock_now_ns();
	return now_ns - PC_MIN(age_ns, now_ns);
}

uint64_t jit_written_by(uint64_t stamp_ns, uint64_t after_ns)
{
	uint64_t by_ns = jit_monotonic_of(stamp_ns + JIT_STAMP_SLACK_NS);
	/* A stamp that says otherwise has been set by hand, or by another clock. */
	return by_ns > after_ns ? by_ns : clock_now_ns();
}
