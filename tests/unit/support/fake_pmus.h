/* Made-up PMUs, as sysfs shows them on real machines. Each adds to the tree under root. */
#pragma once

/** cpu_core (type 4, CPUs 0-15) and cpu_atom (type 10, CPUs 16-23). */
void fake_pmus_intel_hybrid(const char *root);

/** cpu, whose event field is in two pieces, and ibs_op. */
void fake_pmus_amd(const char *root);

/** armv8_pmuv3_0 (type 8). */
void fake_pmus_arm(const char *root);

/** uncore_imc_0, _1 and _10 (types 20 to 22) on CPUs 0 and 28; power; msr; hv_24x7. */
void fake_pmus_uncore(const char *root);

/** A tracefs with sched:sched_switch (300), sched:sched_wakeup (301) and irq:softirq_entry (302).
 */
void fake_tracepoints(const char *root);
