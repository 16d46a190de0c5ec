/* transfers ROUNDS: in each round, small() writes 10 bytes to /dev/null three times, large() writes
 * 1,000 once, and refused() tries to write 7 to a descriptor that is not open. */
#include "workload.h"

#include <fcntl.h>

static const char data[1000];

static WHOLE long small(int fd)
{
	return write(fd, data, 10) + write(fd, data, 10) + write(fd, data, 10);
}

static WHOLE long large(int fd)
{
	long written = write(fd, data, 1000);
	KEEP_FRAME();
	return written;
}

static WHOLE long refused(void)
{
	long written = write(99, data, 7);
	KEEP_FRAME();
	return written;
}

int main(int argc, char **argv)
{
	int fd = open("/dev/null", O_WRONLY);
	for (int rounds = argc > 1 ? atoi(argv[1]) : 1; rounds > 0; rounds--)
		if (small(fd) + large(fd) + refused() != 1029)
			return 1;
	return 0;
}
