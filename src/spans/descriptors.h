/* Names for the descriptors that system calls use, as of the time of each call. Live only.
 *
 * Names come from /proc, which tells of now, while spans come some 50 ms late and numbers are used
 * again. So a reading of /proc is believed only once the steps up to it have shown that the
 * descriptor stayed the same. One that is closed again within a tick usually gets no name.
 *
 * A consumer of SPAN_SYSCALL sets its tick_ns to DESCRIPTORS_TICK_NS, has judge give SPAN_TAKE
 * where descriptors_need() says so, and calls the function of the same name from each of its hooks.
 * Memory is bounded: past a cap, all that was known is forgotten and read anew.
 * Threads: one at a time, except for descriptors_need().
 */
#pragma once

#include "base/clock.h"
#include "spans/consumer.h"

#define DESCRIPTORS_TICK_NS (2 * NS_PER_MS)

enum descriptor_kind {
	DESCRIPTOR_FILE, /* or a folder */
	DESCRIPTOR_DEVICE,
	DESCRIPTOR_TERMINAL,
	DESCRIPTOR_PIPE, /* with or without a path */
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_OTHER, /* the text says which: "eventfd", "timerfd", "eventpoll", "pidfd"... */
};

struct descriptor_name {
	enum descriptor_kind kind;
	/** Untrusted bytes: "/etc/passwd", "pipe:[4711]", "TCP:[10.0.0.1:5432->10.0.0.2:40000]",
	 * "UNIX-STREAM:[4712,/run/a.sock]", or only "TCP" where just the call that made it was
	 * seen. */
	const char *text;
};

struct descriptors_options {
	const char *arch; /* as in struct span_source */
	/** The only target is a command that we start, and it is watched from its start. Its first
	 * descriptors are then ours. */
	bool starts_command;
	/** Some calls of the processes are not watched, as with -t, -C or --comms. A name is then
	 * believed only if the readings before and after the call agree. */
	bool misses_calls;
};

struct descriptors;

/** An open file, whose name may still be on its way. It may outlive the struct descriptors. */
struct open_file;

PC_CHECKED struct pc_error *descriptors_create(
	const struct descriptors_options *options, struct descriptors **ret);
void descriptors_destroy(struct descriptors *descriptors);
PC_DEFINE_SCOPED(descriptors)

/** Whether a span makes, closes or copies descriptors, so that it must be taken. It neither writes
 * nor allocates. Threads: any. */
bool descriptors_need(const struct descriptors *descriptors, const struct span *span);

/** Whether a call with this number ever does, for a filter in the kernel. */
bool descriptors_need_number(const struct descriptors *descriptors, bool is_32_bit, int64_t number);

/** Reads /proc for the descriptors among a call's arguments, and for one that it returns. */
void descriptors_preview(struct descriptors *descriptors, const struct step *step);

/** Takes any span. Look up its arguments before this, and a descriptor that it returns after. */
void descriptors_take_span(struct descriptors *descriptors, const struct span *span);

/** Takes any step; it needs STEP_BLIND. */
void descriptors_take_step(struct descriptors *descriptors, const struct step *step);

/** Call it also in the last report, with the period's end. */
void descriptors_caught_up(struct descriptors *descriptors, uint64_t time_ns);
void descriptors_thread_ended(struct descriptors *descriptors, const struct span_thread *thread);

/** What fd stood for in the span's process from since_ns to the span's end, or NULL if that is not
 * known. since_ns is the span's start for an argument, and its end for a result. Call it while the
 * span is being taken, and give the result to open_file_release(). */
struct open_file *descriptors_find(
	struct descriptors *descriptors, const struct span *span, int fd, uint64_t since_ns);

/** The time of the latest reading. Note it after descriptors_find(), and hold the output until
 * descriptors_caught_up() has been given that time, or the run has ended: no name comes later. */
uint64_t descriptors_ready_ns(const struct descriptors *descriptors);

/** NULL if the file is NULL or has no name. Valid until the next call of a function here. */
const struct descriptor_name *open_file_name(const struct open_file *file);

/** file may be NULL. */
void open_file_release(struct open_file *file);
