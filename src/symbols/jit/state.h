/* What find.c, files.c and lookup.c share. */
#pragma once

#include "symbols/jit/change.h"
#include "symbols/jit/files.h"
#include "symbols/jit/parse.h"
#include "symbols/jit/saved.h"
#include "symbols/store.h"

/** The perf map comes first, and then the jitdumps. */
enum { JIT_MAP_INDEX, JIT_FIRST_DUMP, JIT_FILE_LIMIT = JIT_FIRST_DUMP + JIT_DUMP_LIMIT };

struct jit_file {
	bool is_dump;
	const char *path; /* published */
	bool unfinished;  /* a gauge: it is empty, or ends inside a record */
	struct jit_code code;

	/* For whoever reads the file. */
	struct jit_saved_name name; /* in the recording's folder */
	bool saved;		    /* and there it is */
	bool broken;
	struct jit_seen seen;
	uint64_t used_bytes;
	struct jit_parser parser;
};

struct jit_files {
	uint32_t pid;

	/* These are published. */
	uint64_t complete_ns;
	const char *problem;
	const char *refusal; /* why a file that is there was not read */
	struct jit_file *files[JIT_FILE_LIMIT];
	bool ambiguous, has_lines; /* gauges */
	enum jit_runtime runtime;  /* a gauge */

	/* For whoever reads the files, without the binary's lock: a read may hang. */
	struct binary *binary;
	struct jit_life life; /* its paths are in the arena */
	uint64_t readings;
	struct arena arena;
};

/* find.c */

/** Gives the files that have none yet their paths, where there are any. */
PC_CHECKED struct pc_error *jit_find_files(struct jit_files *jit);

/** After a saved map has been read: the path of one that its runtime wrote later, or NULL. */
const char *jit_find_later_map(struct jit_files *jit, bool *ret_saved);

/** Whether a runtime's own file, last written as status says, can be this life's. */
bool jit_file_is_of_life(
	struct jit_files *jit, const struct jit_file *file, const struct stat *status);

/** A file's stamp on the samples' clock; UINT64_MAX if that cannot be told. */
uint64_t jit_stamp_of(const struct jit_files *jit, const struct stat *status);

/** Opens a file that was found, or gives -1. */
int jit_file_open(const struct jit_file *file, struct stat *ret_status);
