/* What --keep and --drop ask for, and whether a sample meets it. Threads: any, once parsed. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "tasks/tasks.h"

enum rule_key { RULE_COMM, RULE_PID, RULE_TID, RULE_UID, RULE_DSO, RULE_MODE };

#define RULE_BIT(key) (1U << (key))

/** The keys that speak of a thread; the others speak of where it was. */
#define RULES_OF_THREAD \
	(RULE_BIT(RULE_COMM) | RULE_BIT(RULE_PID) | RULE_BIT(RULE_TID) | RULE_BIT(RULE_UID))

struct rule {
	enum rule_key key;
	bool drop;
	const char *pattern; /* for comm and dso */
	uint32_t number;     /* an id, or a PERF_RECORD_MISC_* mode */
};

/** A sample stays if it meets no rule to drop and, for each key that has rules to keep, one of
 * them. A zeroed set keeps everything. */
struct rules {
	VEC(struct rule) list;
	unsigned keys, kept_keys; /* RULE_BITs: of all rules, and of those to keep */
};

/** Adds "KEY=VALUE[,VALUE...]", in which a value may begin another key. Strings go into arena. */
PC_CHECKED struct pc_error *rules_add(
	struct rules *rules, const char *text, bool drop, struct arena *arena);

/* Each judges by its own keys alone. */
bool rules_keep_thread(
	const struct rules *rules, uint32_t pid, uint32_t tid, const struct task *task);
bool rules_keep_mode(const struct rules *rules, uint8_t cpumode);

/** object is NULL for an address in no mapping, which is called [unknown]. */
bool rules_keep_object(const struct rules *rules, const struct object *object);
