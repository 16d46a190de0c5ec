/* The names of JIT code while its process runs: workers read its files, and lanes only look.
 *
 * A name is right only if the files were read after the sample was taken, since code is announced
 * just before it runs, and may have replaced other code. So each table says up to when it is
 * complete, and a lane holds a later sample back until that has changed.
 * Threads: any, all at once, unless a function says otherwise.
 */
#pragma once

#include "profile/object_jobs.h"

struct binary_store;
struct jit_files;
struct live_jit;

/** Samples wait this long for a reading that hangs, and then go on without names. */
#define LIVE_JIT_WAIT_MS 2000

/** store is live, and borrowed. */
PC_CHECKED struct pc_error *live_jit_create(struct binary_store *store, struct live_jit **ret);

/** As object_jobs_stop(): if it is false, the store must never be destroyed. */
bool live_jit_stop(struct live_jit *jit);
void live_jit_destroy(struct live_jit *jit);

/** For a lane that has met JIT code: the slot of that object, or NULL without memory. *ret_files is
 * NULL until the first reading has ended. The lane may use it until its next swap of tallies, and
 * the object stays for as long as the view may show that tally. */
struct object_slot *live_jit_use(
	struct live_jit *jit, const struct object *object, struct jit_files **ret_files);

/** Has the files read again: at once if hurried, and else within OBJECT_JOBS_REPEAT_MS. */
void live_jit_ask(
	struct live_jit *jit, struct object_slot *slot, const struct object *object, bool hurried);

/** Frees the names and the objects of ended processes that no lane has met since shown_since_ns.
 * Threads: the viewer's; between two calls, every lane must have swapped its tallies. */
void live_jit_release(struct live_jit *jit, uint64_t shown_since_ns);
