/* What the parts of script share: the plan of a run, and one worker's means to format records.
 *
 * Private to view/script/. Threads: a plan is immutable; a printer belongs to one thread.
 */
#pragma once

#include "perfdata/origin.h"
#include "perfdata/probe_fields.h"
#include "profile/resolve.h"
#include "spans/wait_lengths.h"
#include "view/script/script.h"
#include "view/script/tracepoints.h"

struct event_plan {
	uint32_t fields;
	const char *label; /* the name as it is printed: padded, with its colon and a space */
	size_t label_size;
	bool chained;		  /* its samples are printed with one frame a line */
	bool chains_as_addresses; /* at run time, since llvm-profgen matches them with branches */
	bool inlines;
	uint32_t frame_style; /* equal for events whose frames read alike */
	struct probe_fields probe;
};

/** Those of 'perf probe' are printed as the tracepoints that they are. */
static inline bool event_is_own_probe(const struct event_plan *event)
{
	return event->probe.kind != PROBE_NONE && event->probe.kind != PROBE_TRACEPOINT;
}

struct script_plan {
	const struct input *input;
	const struct script_options *options;
	struct event_plan *events;
	struct origin origin;
	struct map cgroups; /* id -> path */
	struct tracepoint_formats *tracepoints;
	struct wait_lengths *waits; /* NULL if the input has none */
	const char *arch;
	size_t frame_cache_bytes; /* for each printer */
	bool filters_samples, filters_functions, shows_cgroups;
	struct arena arena;
};

/** plan starts zeroed. */
PC_CHECKED struct pc_error *script_plan_init(
	struct script_plan *plan, const struct input *input, const struct script_options *options);
void script_plan_deinit(struct script_plan *plan);

/** A sideband_fn for a stream that is arriving, to be called while no printer runs. */
PC_CHECKED struct pc_error *script_plan_take_sideband(void *plan, const struct sideband *sideband);

/** The text of frames that have been printed before. It is emptied when it grows large. */
struct frame_cache {
	struct map places; /* hash of a frame -> offset in text of its struct cached_frame */
	struct buf text;
};

struct printer {
	const struct script_plan *plan;
	struct resolver *resolver;
	struct sample_decoder decoder;
	struct tracepoint_printer *tracepoints;
	struct binary **binaries; /* by object; NULL until it is needed */
	size_t binary_count;
	struct frame_cache frames;
	struct wait_length_cache wait_lengths;
	struct buf name, name_text; /* the last thread name, and its printed form */
	bool name_chained;
	bool printed_a_sample;
	bool has_base_time;
	uint64_t base_time;	/* for relative times */
	struct pc_error *error; /* the first that arose while formatting: it sticks, as in a buf */
};

/** printer starts zeroed. */
PC_CHECKED struct pc_error *printer_init(struct printer *printer, const struct script_plan *plan);
void printer_deinit(struct printer *printer);

/** For a stream that is arriving: see changed in profile/input_follow.h. */
PC_CHECKED struct pc_error *printer_refresh(struct printer *printer, const struct u32_vec *ended);

/** Appends the lines of a sample record, or of another that is to be shown. */
PC_CHECKED struct pc_error *printer_put_record(
	struct printer *printer, const struct placed_record *placed, struct buf *out);

/** Keeps error for printer_put_record() to return, and tells whether there was one. */
bool printer_fail(struct printer *printer, struct pc_error *error);

/* frames.c */

/** The object's path, or "[unknown]". */
const char *printer_object_path(const struct printer *printer, const struct frame *frame);

struct symbol;
bool printer_find_symbol(struct printer *printer, const struct frame *frame, struct symbol *ret);

/** "name+0xoffset", "name" or "[unknown]". */
void printer_put_symbol(
	struct printer *printer, const struct frame *frame, bool with_offset, struct buf *out);

/** " (path)", if fields has FIELD_DSO. */
void printer_put_object(
	const struct printer *printer, const struct frame *frame, uint32_t fields, struct buf *out);

/** The sample's own place on its line, or its call chain below it. */
void printer_put_place(struct printer *printer, const struct sample *sample, struct buf *out);

/* hardware.c */

void put_data_source(uint64_t data_src, struct buf *out);
void put_page_size(uint64_t size, struct buf *out);
void put_register_name(const char *arch, unsigned number, int width, struct buf *out);
void put_registers(const char *arch, const struct sample_regs *regs, struct buf *out);
void printer_put_branches(
	struct printer *printer, const struct sample *sample, uint32_t fields, struct buf *out);

/* records.c */

bool script_shows(const struct script_shown *shown, uint32_t type);

/** "PERF_RECORD_TYPE" and what the record says, without a final newline. */
void put_sideband(const struct sideband *sideband, struct buf *out);
