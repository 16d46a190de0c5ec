/* await_names RECORDING NAME COUNT: ends once the side files of a recording that is being written
 * give that name to so many threads, and prints how many seconds that took. */
#include <fcntl.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CPU_LIMIT = 16384, NAME_AT = 16 };

/* Counts in the whole records from *offset on, and moves it past them. */
static long count_new(const char *path, off_t *offset, const char *name)
{
	static char bytes[1 << 16];
	long count = 0;
	int fd = open(path, O_RDONLY);
	for (size_t at = 1; at;) {
		ssize_t size = pread(fd, bytes, sizeof(bytes), *offset);
		struct perf_event_header header;
		for (at = 0; (ssize_t)(at + sizeof(header)) <= size; at += header.size) {
			memcpy(&header, bytes + at, sizeof(header));
			if (!header.size || (ssize_t)(at + header.size) > size)
				break;
			count += header.type == PERF_RECORD_COMM &&
				!strcmp(bytes + at + NAME_AT, name);
		}
		*offset += (off_t)at;
	}
	close(fd);
	return count;
}

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static off_t offsets[CPU_LIMIT];
	char pattern[4096];
	if (argc != 4)
		return 2;
	snprintf(pattern, sizeof(pattern), "%s/data.cpu*.side", argv[1]);
	alarm(60);
	double started = now();
	for (long missing = atol(argv[3]); missing > 0; usleep(2000)) {
		glob_t files;
		if (glob(pattern, 0, NULL, &files))
			continue;
		for (size_t at = 0; at < files.gl_pathc; at++) {
			const char *path = files.gl_pathv[at];
			unsigned cpu = (unsigned)atoi(path + strlen(argv[1]) + strlen("/data.cpu"));
			missing -= count_new(path, &offsets[cpu % CPU_LIMIT], argv[2]);
		}
		globfree(&files);
	}
	printf("%f\n", now() - started);
	return 0;
}
