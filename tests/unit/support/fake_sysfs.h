/* Made-up /sys and /proc trees of machines that are not at hand. */
#pragma once

#include "sys/topology.h"

/** CPUs are numbered as on x86: the first thread of every core, then the second ones. Core ids
 * count from 0 in each socket. There are an L1d, an L1i and an L2 for each core, and an L3 for each
 * die. Node N has N + 1 GiB, half of it free. The PMUs are software, cpu and uncore_imc. */
struct fake_machine {
	int sockets, dies, cores, threads; /* each within the one before; 0 counts as 1 */
	int nodes;			   /* share the cores evenly; 0 is a kernel without NUMA */
	int possible;			   /* may be more than are present */
	const char *offline, *isolated, *nohz_full; /* lists, or NULL */
	bool caches;				    /* slow to write for thousands of CPUs */
	bool hybrid; /* cpu_core (type 4) has the first half of the cores, cpu_atom (10) the rest */
};

/** Writes the machine under folder, over any that was there, and gives folder as both roots. */
struct sys_roots fake_sysfs_write(const char *folder, const struct fake_machine *machine);
