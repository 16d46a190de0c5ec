/* The stages and the sink of a capture, and calls to all of them in order. */
#pragma once

#include "capture/sink.h"

struct chain {
	VEC_FIELDS(struct sink *);
};

/** One lane's end of one member of the chain. A lane's outlets lie together, and end with one
 * without a sink. */
struct outlet {
	const struct sink *sink;
	void *state;
};

/** Calls a hook that takes the sink on every member that has it, up to the first error. */
#define CHAIN_CALL(chain, hook, ...)                                                   \
	({                                                                             \
		struct pc_error *chain_error_ = NULL;                                  \
		for (size_t at_ = 0; at_ < (chain)->count && !chain_error_; at_++) {   \
			struct sink *sink_ = (chain)->items[at_];                      \
			if (sink_->ops->hook)                                          \
				chain_error_ = sink_->ops->hook(sink_, ##__VA_ARGS__); \
		}                                                                      \
		chain_error_;                                                          \
	})
