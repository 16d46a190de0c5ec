/* Reads a process's mappings, by query or from the text. */
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "sys/proc.h"

/* The kernel's struct procmap_query, which older headers lack. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, access, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)

enum {
	QUERY_READ = 0x01,
	QUERY_WRITE = 0x02,
	QUERY_EXECUTE = 0x04,
	QUERY_SHARED = 0x08,
	QUERY_OR_NEXT = 0x10,
};

struct walk {
	int fd;
	const struct proc_maps_options *options;
	proc_mapping_fn *visit;
	void *context;
	uint64_t next; /* all below it has been visited */
};

static uint32_t protection(bool read, bool write, bool execute)
{
	return (read ? PROT_READ : 0) | (write ? PROT_WRITE : 0) | (execute ? PROT_EXEC : 0);
}

/* Stops early, for the text to take over, on an old kernel or at a path that is too long. Asking
 * for build ids too would read the file for each mapping, which more than doubles the cost. */
static struct pc_error *walk_by_query(struct walk *walk, bool *ret_done)
{
	char path[PATH_MAX];
	for (;;) {
		struct proc_mapping mapping = { .path = path };
		struct map_query query = {
			.size = sizeof(query),
			.flags = QUERY_OR_NEXT | (walk->options->data ? 0 : QUERY_EXECUTE),
			.address = walk->next,
			.name_size = sizeof(path),
			.name = (uintptr_t)path,
		};
		path[0] = '\0';
		if (ioctl(walk->fd, MAP_QUERY, &query) < 0) {
			*ret_done = errno == ENOENT || errno == ESRCH;
			return NULL;
		}
		mapping.start = query.start;
		mapping.end = walk->next = query.end;
		mapping.pgoff = query.offset;
		mapping.inode = query.inode;
		mapping.major = query.major;
		mapping.minor = query.minor;
		mapping.prot = protection(query.access & QUERY_READ, query.access & QUERY_WRITE,
			query.access & QUERY_EXECUTE);
		mapping.shared = query.access & QUERY_SHARED;
		PC_TRY(walk->visit(walk->context, &mapping));
	}
}

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void unescape(char *path)
{
	char *to = strstr(path, "\\012");
	if (!to)
		return;
	for (const char *from = to; *from;) {
		bool escaped = strncmp(from, "\\012", 4) == 0;
		*to++ = escaped ? '\n' : *from;
		from += escaped ? 4 : 1;
	}
	*to = '\0';
}

/* Reads a number, and steps over the mark that follows it. */
static uint64_t take_number(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);
	*at += **at != '\0';
	return value;
}

static struct pc_error *visit_line(struct walk *walk, char *line)
{
	const char *access = strchr(line, ' ');
	if (!access || strnlen(++access, 5) < 5 || (access[2] != 'x' && !walk->options->data))
		return NULL;
	struct proc_mapping mapping = {
		.prot = protection(access[0] == 'r', access[1] == 'w', access[2] == 'x'),
		.shared = access[3] == 's',
	};
	char *at = line;
	mapping.start = take_number(&at, 16);
	mapping.end = take_number(&at, 16);
	if (at != access || mapping.end <= walk->next)
		return NULL;
	at += 5;
	mapping.pgoff = take_number(&at, 16);
	mapping.major = (uint32_t)take_number(&at, 16);
	mapping.minor = (uint32_t)take_number(&at, 16);
	mapping.inode = take_number(&at, 10);
	at += strspn(at, " ");
	unescape(at);
	mapping.path = at;
	return walk->visit(walk->context, &mapping);
}

static struct pc_error *walk_by_text(struct walk *walk)
{
	enum { STEP = 16384 };
	PC_DEINIT(buf) struct buf text = { 0 };
	for (;;) {
		char *room = buf_room(&text, STEP);
		PC_TRY_ALLOC(room);
		ssize_t size = read(walk->fd, room, STEP);
		if (size <= 0)
			return size ? pc_error_os(errno, PC_NO_REMEDY, "cannot read mappings") :
				      NULL;
		char *line = text.bytes, *end = room + size;
		for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line)));
			line = stop + 1) {
			*stop = '\0';
			PC_TRY(visit_line(walk, line));
		}
		text.size = (size_t)(end - line);
		memmove(text.bytes, line, text.size);
	}
}

struct pc_error *proc_read_maps(int process_fd, const struct proc_maps_options *options,
	proc_mapping_fn *visit, void *context)
{
	PC_AUTO_CLOSE int fd = openat(process_fd, "maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read mappings");
	struct walk walk = { .fd = fd, .options = options, .visit = visit, .context = context };
	bool done = false;
	if (!options->text_only)
		PC_TRY(walk_by_query(&walk, &done));
	return done ? NULL : walk_by_text(&walk);
}
