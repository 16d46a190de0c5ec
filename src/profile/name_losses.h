/* What the loss of a recording's records means for its names. Threads: any. */
#pragma once

#include "base/notes.h"
#include "profile/input.h"

struct name_losses {
	bool withheld;	/* percore may have missed mappings, and has seen to that */
	bool unchecked; /* perf may have, and then old names stand for new code */
};

/** input has a recording. Of one that is still arriving, only what has been read counts. */
struct name_losses name_losses_of(const struct input *input);

/** Says a line for each kind, for output that has no head. */
void name_losses_note(struct name_losses losses, const struct notes *notes);
