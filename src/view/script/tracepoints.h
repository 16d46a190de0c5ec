/* The fields of tracepoint samples as text, by the formats that the recording holds.
 *
 * Threads: any number of printers may share the formats; a printer belongs to one thread.
 */
#pragma once

#include "base/buf.h"
#include "base/notes.h"
#include "perfdata/header.h"
#include "view/script/trace_steps.h"

struct tracepoint_formats;
struct tracepoint_printer;

/** Borrows the header and the notes. Warns if the fields can only be shown as bytes. */
PC_CHECKED struct pc_error *tracepoint_formats_create(const struct perf_header *header,
	const struct notes *notes, struct tracepoint_formats **ret);
void tracepoint_formats_destroy(struct tracepoint_formats *formats);

PC_CHECKED struct pc_error *tracepoint_printer_create(struct tracepoint_formats *formats,
	kernel_name_fn *name_address, void *context, struct tracepoint_printer **ret);
void tracepoint_printer_destroy(struct tracepoint_printer *printer);

/** Appends one line's worth. Data that does not fit its format is shown as bytes. */
PC_CHECKED struct pc_error *tracepoint_put(
	struct tracepoint_printer *printer, const struct sample *sample, struct buf *out);
