/* Writes out the members of an attr. */
#include "view/attr_text.h"

#include <inttypes.h>

#include "base/cursor.h"

static const char *const sample_names[] = { "IP", "TID", "TIME", "ADDR", "READ", "CALLCHAIN", "ID",
	"CPU", "PERIOD", "STREAM_ID", "RAW", "BRANCH_STACK", "REGS_USER", "STACK_USER", "WEIGHT",
	"DATA_SRC", "IDENTIFIER", "TRANSACTION", "REGS_INTR", "PHYS_ADDR", "AUX", "CGROUP",
	"DATA_PAGE_SIZE", "CODE_PAGE_SIZE", "WEIGHT_STRUCT", NULL };

static const char *const read_names[] = { "TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP",
	"LOST", NULL };

static const char *const branch_names[] = { "USER", "KERNEL", "HV", "ANY", "ANY_CALL", "ANY_RETURN",
	"IND_CALL", "ABORT_TX", "IN_TX", "NO_TX", "COND", "CALL_STACK", "IND_JUMP", "CALL",
	"NO_FLAGS", "NO_CYCLES", "TYPE_SAVE", "HW_INDEX", "PRIV_SAVE", "COUNTERS", NULL };

/** The bit fields that follow read_format, in order. */
static const char *const flag_names[] = { "disabled", "inherit", "pinned", "exclusive",
	"exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "mmap", "comm", "freq",
	"inherit_stat", "enable_on_exec", "task", "watermark", "precise_ip", "mmap_data",
	"sample_id_all", "exclude_host", "exclude_guest", "exclude_callchain_kernel",
	"exclude_callchain_user", "mmap2", "comm_exec", "use_clockid", "context_switch",
	"write_backward", "namespaces", "ksymbol", "bpf_event", "aux_output", "cgroup", "text_poke",
	"build_id", "inherit_thread", "remove_on_exec", "sigtrap", "defer_callchain",
	"defer_output" };

struct attr_writer {
	struct buf *out;
	const char *comma, *between;
};

static bool put_name(struct attr_writer *writer, const char *name, uint64_t value)
{
	if (!value)
		return false;
	buf_printf(writer->out, "%s%s%s", writer->comma, name, writer->between);
	writer->comma = ", ";
	return true;
}

static void put_number(struct attr_writer *writer, const char *name, uint64_t value)
{
	if (put_name(writer, name, value))
		buf_decimal(writer->out, value, 0, '0');
}

static void put_hex(struct attr_writer *writer, const char *name, uint64_t value)
{
	if (put_name(writer, name, value))
		buf_printf(writer->out, "%#" PRIx64, value);
}

static void put_bits(
	struct attr_writer *writer, const char *name, uint64_t bits, const char *const *names)
{
	const char *bar = "";
	if (!put_name(writer, name, bits))
		return;
	for (unsigned bit = 0; names[bit]; bit++) {
		if (!(bits >> bit & 1))
			continue;
		buf_printf(writer->out, "%s%s", bar, names[bit]);
		bits &= ~(1ULL << bit);
		bar = "|";
	}
	if (bits)
		buf_printf(writer->out, "%s%#" PRIx64, bar, bits);
}

static void put_flags(struct attr_writer *writer, const struct perf_event_attr *attr)
{
	uint64_t flags = load_u64((const char *)attr +
		offsetof(struct perf_event_attr, read_format) + sizeof(attr->read_format));
	for (size_t at = 0; at < PC_COUNT(flag_names); at++) {
		unsigned width = strcmp(flag_names[at], "precise_ip") == 0 ? 2 : 1;
		put_number(writer, flag_names[at], flags & ((1U << width) - 1));
		flags >>= width;
	}
}

void attr_text_put(const struct perf_event_attr *attr, const char *between, bool leading_comma,
	struct buf *out)
{
	struct attr_writer writer = { out, leading_comma ? ", " : "", between };

	put_number(&writer, "type", attr->type);
	put_number(&writer, "size", attr->size);
	put_hex(&writer, "config", attr->config);
	put_number(&writer, "{ sample_period, sample_freq }", attr->sample_period);
	put_bits(&writer, "sample_type", attr->sample_type, sample_names);
	put_bits(&writer, "read_format", attr->read_format, read_names);
	put_flags(&writer, attr);
	put_number(&writer, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	put_number(&writer, "bp_type", attr->bp_type);
	put_hex(&writer, "{ bp_addr, config1 }", attr->config1);
	put_hex(&writer, "{ bp_len, config2 }", attr->config2);
	put_bits(&writer, "branch_sample_type", attr->branch_sample_type, branch_names);
	put_hex(&writer, "sample_regs_user", attr->sample_regs_user);
	put_number(&writer, "sample_stack_user", attr->sample_stack_user);
	put_number(&writer, "clockid", (uint32_t)attr->clockid);
	put_hex(&writer, "sample_regs_intr", attr->sample_regs_intr);
	put_number(&writer, "aux_watermark", attr->aux_watermark);
	put_number(&writer, "sample_max_stack", attr->sample_max_stack);
	put_number(&writer, "aux_sample_size", attr->aux_sample_size);
	put_hex(&writer, "sig_data", attr->sig_data);
}
