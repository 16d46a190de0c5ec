/* The names of record types. */
#include "perfdata/format.h"

const char *record_type_name(uint32_t type)
{
	static const char *const kernel[] = { NULL, "MMAP", "LOST", "COMM", "EXIT", "THROTTLE",
		"UNTHROTTLE", "FORK", "READ", "SAMPLE", "MMAP2", "AUX", "ITRACE_START",
		"LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL", "BPF_EVENT",
		"CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED" };
	static const char *const tool[] = { "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID",
		"FINISHED_ROUND", "ID_INDEX", "AUXTRACE_INFO", "AUXTRACE", "AUXTRACE_ERROR",
		"THREAD_MAP", "CPU_MAP", "STAT_CONFIG", "STAT", "STAT_ROUND", "EVENT_UPDATE",
		"TIME_CONV", "FEATURE", "COMPRESSED", "FINISHED_INIT", "COMPRESSED2",
		"BPF_METADATA" };
	_Static_assert(PC_COUNT(kernel) == RECORD_KERNEL_END, "a name for each type");
	_Static_assert(
		PC_COUNT(tool) == RECORD_TOOL_END - RECORD_TOOL_START, "a name for each type");

	if (type < RECORD_KERNEL_END)
		return kernel[type];
	if (type >= RECORD_TOOL_START && type < RECORD_TOOL_END)
		return tool[type - RECORD_TOOL_START];
	return NULL;
}
