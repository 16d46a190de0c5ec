/* The names in a recording's directory; telling a recording from anything else, and removing one.
 *
 * No link is followed and nothing but a regular file is opened. Threads: any.
 */
#pragma once

#include "base/error.h"
#include "symbols/jit/saved.h"

/* perf reads every file whose name starts with "data.", so temporary files are named otherwise. */
#define LAYOUT_HEADER "data"
#define LAYOUT_SYNTHESIZED "data.side"
#define LAYOUT_NEXT_HEADER "header.tmp"
#define LAYOUT_MERGED "merged.tmp"
#define LAYOUT_BINARIES JIT_SAVED_FOLDER

/** Whether a name in the directory is that of a file of records: ours, or one of perf's. */
bool layout_holds_records(const char *name);

enum occupant {
	OCCUPANT_NONE,
	OCCUPANT_EMPTY_FILE,
	OCCUPANT_RECORDING, /* a file or a directory, with nothing else in it; or an empty directory
			     */
	OCCUPANT_MIXED,	    /* a recording's directory that holds other things too */
	OCCUPANT_UNREADABLE,
	OCCUPANT_LINK,
	OCCUPANT_STREAM, /* a FIFO or a character device */
	OCCUPANT_OTHER,
};

enum occupant layout_examine(int parent_fd, const char *name);

/** Removes what layout_examine() has called a recording, and only its own files. path is what
 * errors call it. */
PC_CHECKED struct pc_error *layout_remove(int parent_fd, const char *name, const char *path);

/** Removes a flat folder of kept binaries, as far as it can. */
void layout_remove_binaries(int parent_fd, const char *name);

/** Takes one name in a folder. False ends the listing. */
typedef bool layout_entry_fn(void *context, int folder_fd, const char *name);

/** Lists an open folder. False if visit said so, or with errno set if it cannot be listed. */
bool layout_list(int folder_fd, layout_entry_fn *visit, void *context);

/** Opens a folder that is no link, or gives -1 with errno set. */
int layout_open_folder(int parent_fd, const char *name);

/** Marks a recording as being written, until fd is closed. False if another process has. */
bool layout_lock(int fd);
