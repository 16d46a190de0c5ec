/* Reads from a stream, while the first interrupt is held back. */
#include "perfdata/read/incoming.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "perfdata/read/source.h"
#include "perfdata/record_iter.h"

/** A pipe gets this size if we may, so that its writer can go on while we are busy. */
#define READ_BYTES (1 << 20)

static void hold_interrupts(struct incoming *incoming)
{
	sigset_t interrupt;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	incoming->interrupt_fd = signalfd(-1, &interrupt, SFD_CLOEXEC | SFD_NONBLOCK);
	if (incoming->interrupt_fd >= 0)
		pthread_sigmask(SIG_BLOCK, &interrupt, &incoming->mask_before);
}

static void allow_interrupts(struct incoming *incoming)
{
	if (incoming->interrupt_fd >= 0)
		pthread_sigmask(SIG_SETMASK, &incoming->mask_before, NULL);
	pc_close(&incoming->interrupt_fd);
}

static void take_interrupt(struct incoming *incoming)
{
	struct signalfd_siginfo signal;
	if (read(incoming->interrupt_fd, &signal, sizeof(signal)) <= 0)
		return;
	allow_interrupts(incoming);
	notes_add(incoming->notes, NOTE_INFO,
		"waiting for the end of %s; press Ctrl-C again to quit", incoming->name);
}

/** Attends to an interrupt, and if wanted reads once. Either may take up to timeout_ms to come. */
static struct pc_error *poll_once(struct incoming *incoming, bool wanted, int timeout_ms)
{
	struct pollfd waits[] = { { wanted ? incoming->fd : -1, POLLIN },
		{ incoming->interrupt_fd, POLLIN } };
	if (poll(waits, PC_COUNT(waits), timeout_ms) < 0 && errno != EINTR)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot wait for %s", incoming->name);
	if (waits[1].revents)
		take_interrupt(incoming);
	if (!waits[0].revents)
		return NULL;

	char *room = buf_room(&incoming->bytes, READ_BYTES);
	PC_TRY_ALLOC(room);
	ssize_t got = read(incoming->fd, room, READ_BYTES);
	if (got < 0 && errno != EINTR && errno != EAGAIN)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read %s", incoming->name);
	incoming->bytes.size += (size_t)PC_MAX(got, 0);
	incoming->ended = got == 0;
	if (incoming->ended)
		allow_interrupts(incoming);
	return NULL;
}

struct pc_error *incoming_wait(struct incoming *incoming)
{
	for (size_t before = incoming->bytes.size;
		incoming->bytes.size == before && !incoming->ended;)
		PC_TRY(poll_once(incoming, true, -1));
	return NULL;
}

struct pc_error *incoming_read_ahead(struct incoming *incoming, size_t limit)
{
	return incoming->ended ? NULL : poll_once(incoming, incoming->bytes.size < limit, 0);
}

struct pc_error *incoming_create(
	int fd, const char *name, const struct notes *notes, struct incoming **ret)
{
	PC_AUTO_CLOSE int owned = fd;
	PC_SCOPED(incoming) struct incoming *incoming = malloc(sizeof(*incoming));
	PC_TRY_ALLOC(incoming);
	*incoming = (struct incoming){
		.fd = pc_move_fd(&owned), .interrupt_fd = -1, .name = name, .notes = notes
	};
	fcntl(fd, F_SETPIPE_SZ, READ_BYTES);
	/* What is no recording is refused before it can fill the disk. */
	while (incoming->bytes.size < sizeof(struct pipe_header) && !incoming->ended)
		PC_TRY(incoming_wait(incoming));
	PC_TRY(source_identify(incoming->bytes.bytes, incoming->bytes.size, name));
	hold_interrupts(incoming);
	*ret = PC_MOVE(incoming);
	return NULL;
}

void incoming_destroy(struct incoming *incoming)
{
	if (!incoming)
		return;
	allow_interrupts(incoming);
	pc_close(&incoming->fd);
	buf_deinit(&incoming->bytes);
	free(incoming);
}

struct pc_error *incoming_find_round(struct incoming *incoming, size_t limit, size_t *ret_size)
{
	const struct buf *bytes = &incoming->bytes;
	size_t next = sizeof(struct pipe_header);

	*ret_size = 0;
	if (load_u64(bytes->bytes + offsetof(struct pipe_header, size)) != next)
		return NULL;
	while (next < limit) {
		size_t start = PC_MIN(next, bytes->size);
		struct record_iter rest =
			record_iter_over(bytes->bytes + start, bytes->size - start);
		struct perf_record record;
		if (record_iter_peek(&rest, &record)) {
			uint64_t payload = record_payload_size(&record);
			next += record.size + PC_MIN(payload, limit);
			if (record.type == RECORD_FINISHED_ROUND) {
				*ret_size = next;
				break;
			}
		} else if (record_iter_is_damaged(&rest) || incoming->ended) {
			break;
		} else {
			PC_TRY(incoming_wait(incoming));
		}
	}
	return NULL;
}

struct pc_error *incoming_spool(struct incoming *incoming, int *ret_fd)
{
	struct buf *bytes = &incoming->bytes;
	PC_AUTO_CLOSE int copy = -1;

	PC_TRY(file_make_temporary(&copy));
	while (bytes->size) {
		PC_TRY(source_write_temporary(copy, bytes->bytes, bytes->size));
		bytes->size = 0;
		PC_TRY(incoming_wait(incoming));
	}
	*ret_fd = pc_move_fd(&copy);
	return NULL;
}
