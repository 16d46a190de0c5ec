/* What --keep and --drop ask for, and whether a sample meets it. */
#include "capture/stage/rules.h"

#include <fnmatch.h>
#include <linux/perf_event.h>

#include "base/parse.h"
#include "sys/proc.h"
#include "sys/user_id.h"

/* The kernel keeps this much of a name. */

#define KEYS_REMEDY PC_REMEDY("write comm=, pid=, tid=, uid=, dso= or mode=, then a list of values")

static const char *const key_names[] = { [RULE_COMM] = "comm",
	[RULE_PID] = "pid",
	[RULE_TID] = "tid",
	[RULE_UID] = "uid",
	[RULE_DSO] = "dso",
	[RULE_MODE] = "mode" };

/* If item starts with a key, sets it and gives the value; else NULL. */
static const char *after_key(const char *item, enum rule_key *ret_key)
{
	for (size_t key = 0; key < PC_COUNT(key_names); key++) {
		size_t length = strlen(key_names[key]);
		if (strncmp(item, key_names[key], length) == 0 && item[length] == '=') {
			*ret_key = (enum rule_key)key;
			return item + length + 1;
		}
	}
	return NULL;
}

static struct pc_error *parse_mode(const char *value, uint32_t *ret)
{
	bool user = strcmp(value, "user") == 0;
	if (!user && strcmp(value, "kernel") != 0)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write mode=user or mode=kernel"),
			"'%s' is not a mode", value);
	*ret = user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
	return NULL;
}

static struct pc_error *parse_value(struct rule *rule, const char *value, struct arena *arena)
{
	if (!*value)
		return pc_error_new(
			PC_ERROR_USAGE, KEYS_REMEDY, "%s= has no value", key_names[rule->key]);
	uint64_t id;
	switch (rule->key) {
	case RULE_COMM:
		rule->pattern = strpbrk(value, "*?") ?
			value :
			arena_text(arena, value, strnlen(value, PROC_COMM_KEPT));
		PC_TRY_ALLOC(rule->pattern);
		return NULL;
	case RULE_DSO:
		rule->pattern = value;
		return NULL;
	case RULE_UID:
		return user_find(value, &rule->number);
	case RULE_MODE:
		return parse_mode(value, &rule->number);
	default:
		PC_TRY(parse_u64(value, 0, INT32_MAX, &id));
		rule->number = (uint32_t)id;
		return NULL;
	}
}

struct pc_error *rules_add(struct rules *rules, const char *text, bool drop, struct arena *arena)
{
	PC_DEINIT(vec) struct string_vec items = { 0 };
	struct rule rule = { .drop = drop };
	PC_TRY(parse_list(text, arena, &items));
	if (!items.count || !after_key(items.items[0], &rule.key))
		return pc_error_new(PC_ERROR_USAGE, KEYS_REMEDY, "'%s' starts with no key", text);
	vec_for_each (item, &items) {
		const char *value = after_key(*item, &rule.key);
		PC_TRY(parse_value(&rule, value ? value : *item, arena));
		PC_TRY_ALLOC(vec_push(&rules->list, rule));
		rules->keys |= RULE_BIT(rule.key);
		rules->kept_keys |= drop ? 0 : RULE_BIT(rule.key);
	}
	return NULL;
}

/* Names such as [vdso] look like patterns, so they are compared as they are first. */
static bool name_matches(const char *pattern, const char *name)
{
	if (strcmp(pattern, name) == 0)
		return true;
	return strpbrk(pattern, "*?") && fnmatch(pattern, name, 0) == 0;
}

static bool keeps(const struct rules *rules, enum rule_key key, uint32_t number, const char *name,
	const char *other_name)
{
	bool kept = !(rules->kept_keys & RULE_BIT(key));
	vec_for_each (rule, &rules->list) {
		if (rule->key != key)
			continue;
		bool met = !name ? rule->number == number :
				   name_matches(rule->pattern, name) ||
				(other_name && name_matches(rule->pattern, other_name));
		if (met && rule->drop)
			return false;
		kept |= met;
	}
	return kept;
}

bool rules_keep_thread(
	const struct rules *rules, uint32_t pid, uint32_t tid, const struct task *task)
{
	char spare[TASK_NAME_SIZE];
	return keeps(rules, RULE_PID, pid, NULL, NULL) && keeps(rules, RULE_TID, tid, NULL, NULL) &&
		keeps(rules, RULE_UID, task->uid, NULL, NULL) &&
		keeps(rules, RULE_COMM, 0, task_name(task, tid, spare), NULL);
}

bool rules_keep_mode(const struct rules *rules, uint8_t cpumode)
{
	return keeps(rules, RULE_MODE, cpumode, NULL, NULL);
}

bool rules_keep_object(const struct rules *rules, const struct object *object)
{
	return keeps(rules, RULE_DSO, 0, object ? object->name : "[unknown]",
		object ? object->path : NULL);
}
