/* One system call's arguments and result, as text and as JSON. Threads: one at a time. */
#pragma once

#include "base/jsonw.h"
#include "spans/descriptors.h"
#include "sys/syscalls.h"

struct call_forms;

/** arch is as in struct span_source. */
PC_CHECKED struct pc_error *call_forms_create(const char *arch, struct call_forms **ret);
void call_forms_destroy(struct call_forms *forms);

const struct syscall_table *call_forms_table(const struct call_forms *forms, bool is_32_bit);

/** Whether calls of this number may take or return a descriptor. */
bool call_has_descriptors(const struct call_forms *forms, bool is_32_bit, int64_t number);

/** A call, with the files that its descriptors stood for. It owns those, and each may be NULL. */
struct traced_call {
	struct span span;
	struct open_file *files[STEP_ARGUMENTS]; /* by register */
	struct open_file *result_file;
};

/* These look up the files, before and after descriptors_take_span(). They give whether they found
 * any. */
bool call_find_arguments(
	struct call_forms *forms, struct descriptors *descriptors, struct traced_call *call);
bool call_find_result(
	struct call_forms *forms, struct descriptors *descriptors, struct traced_call *call);

void traced_call_deinit(struct traced_call *call);

/** A span of unknown outcome may end with the return of another call. */
static inline bool call_has_result(const struct span *span)
{
	return span->outcome == SPAN_WHOLE || span->outcome == SPAN_NO_START;
}

static inline int call_error(const struct span *span)
{
	return call_has_result(span) ? syscall_error(span->result, span->flags & SPAN_32_BIT) : 0;
}

/** "(fd: 3</etc/hosts>, buf: 0x7ffc52a1e0d0, count: 4096)". */
void call_put_arguments(struct call_forms *forms, const struct traced_call *call, struct buf *out);

/** "4096", "-1 ENOENT (No such file or directory)", or "?". */
void call_put_result(struct call_forms *forms, const struct traced_call *call, struct buf *out);

/** The keys number, abi, arguments, result, error and result_file, where they are known. */
void call_json(struct call_forms *forms, const struct traced_call *call, struct jsonw *json);
