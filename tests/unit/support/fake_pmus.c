/* Writes the files of made-up PMUs. */
#include "support/fake_pmus.h"

#include "support/check.h"

/* files holds a path and then its content, over and over, and ends with NULL. */
static void add_files(
	const char *root, const char *folder, const char *name, const char *const *files)
{
	for (; *files; files += 2)
		scratch_write(root, files[1], "%s/%s/%s", folder, name, files[0]);
}

#define PMU(name, ...)                                    \
	add_files(root, "bus/event_source/devices", name, \
		(const char *const[]){ __VA_ARGS__, NULL })
#define SYSTEM(name, ...) \
	add_files(root, "kernel/tracing/events", name, (const char *const[]){ __VA_ARGS__, NULL })

#define INTEL_FILES                                                                           \
	"format/event", "config:0-7\n", "format/umask", "config:8-15\n", "format/edge",       \
		"config:18\n", "format/inv", "config:23\n", "format/cmask", "config:24-31\n", \
		"format/ldlat", "config1:0-15\n", "format/offcore_rsp", "config1:0-63\n",     \
		"events/instructions", "event=0xc0\n"

void fake_pmus_intel_hybrid(const char *root)
{
	PMU("cpu_core", "type", "4\n", "cpus", "0-15\n", INTEL_FILES, "events/mem-loads",
		"event=0xcd,umask=0x1,ldlat=3\n", "events/slots", "event=0x00,umask=0x4\n");
	PMU("cpu_atom", "type", "10\n", "cpus", "16-23\n", INTEL_FILES, "events/mem-loads",
		"event=0xd0,umask=0x5,ldlat=3\n");
}

void fake_pmus_amd(const char *root)
{
	PMU("cpu", "type", "4\n", "format/event", "config:0-7,32-35\n", "format/umask",
		"config:8-15\n");
	PMU("ibs_op", "type", "11\n", "format/cnt_ctl", "config:19\n");
}

void fake_pmus_arm(const char *root)
{
	PMU("armv8_pmuv3_0", "type", "8\n", "cpus", "0-63\n", "format/event", "config:0-15\n",
		"format/long", "config1:0\n", "events/inst_retired", "event=0x0008\n");
}

void fake_pmus_uncore(const char *root)
{
	static const char *const boxes[][2] = { { "uncore_imc_0", "20\n" },
		{ "uncore_imc_1", "21\n" }, { "uncore_imc_10", "22\n" } };
	for (size_t i = 0; i < PC_COUNT(boxes); i++)
		PMU(boxes[i][0], "type", boxes[i][1], "cpumask", "0,28\n", "format/event",
			"config:0-7\n", "format/umask", "config:8-15\n", "events/cas_count_read",
			"event=0x04,umask=0x03\n", "events/cas_count_read.scale",
			"6.103515625e-5\n", "events/cas_count_read.unit", "MiB\n",
			"events/clockticks", "event=0x00,umask=0x00\n");
	PMU("uncore_imc_free_running_0", "type", "23\n", "cpumask", "0,28\n", "format/event",
		"config:0-7\n");
	PMU("power", "type", "24\n", "cpumask", "0,28\n", "format/event", "config:0-7\n",
		"events/energy-pkg", "event=0x02\n", "events/energy-pkg.scale",
		"2.3283064365386962890625e-10\n", "events/energy-pkg.unit", "Joules\n");
	PMU("msr", "type", "25\n", "format/event", "config:0-63\n", "events/tsc", "event=0x00\n");
	PMU("hv_24x7", "type", "26\n", "format/offset", "config:32-63\n", "format/core",
		"config:16-31\n", "format/odd", "config9:1\n", "events/pcyc",
		"offset=0xe0,core=?\n");
}

void fake_tracepoints(const char *root)
{
	SYSTEM("sched", "enable", "0\n", "sched_switch/id", "300\n", "sched_switch/format",
		"name: sched_switch\n", "sched_wakeup/id", "301\n", "sched_wakeup/format",
		"name: sched_wakeup\n");
	SYSTEM("irq", "softirq_entry/id", "302\n", "softirq_entry/format", "name: softirq_entry\n");
	SYSTEM(".", "header_page", "page\n", "header_event", "event\n");
}
