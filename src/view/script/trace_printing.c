/* Keeps a printer of tracepoints together with its formats. */
#include "view/script/trace_printing.h"

#include "view/script/tracepoints.h"

struct printing {
	struct tracepoint_formats *formats;
	struct tracepoint_printer *printer;
};

static struct pc_error *create(const struct perf_header *header, const struct notes *notes,
	kernel_name_fn *name_address, void *context, void **ret)
{
	struct printing *printing = *ret = calloc(1, sizeof(*printing));
	PC_TRY_ALLOC(printing);
	PC_TRY(tracepoint_formats_create(header, notes, &printing->formats));
	return tracepoint_printer_create(
		printing->formats, name_address, context, &printing->printer);
}

static struct pc_error *put(void *printing, const struct sample *sample, struct buf *out)
{
	return tracepoint_put(((struct printing *)printing)->printer, sample, out);
}

static void destroy(void *given)
{
	struct printing *printing = given;
	tracepoint_printer_destroy(printing->printer);
	tracepoint_formats_destroy(printing->formats);
	free(printing);
}

const struct trace_printing script_trace_printing = { create, put, destroy };
