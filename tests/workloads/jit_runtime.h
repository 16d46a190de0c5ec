/* The parts of a tiny JIT runtime, which announces its code in /tmp/perf-PID.map or, if dumping is
 * set, in ./jit-PID.dump. */
#pragma once

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "workload.h"

/* Each stores a byte through its argument, and returns. */
#ifdef __aarch64__
static const uint32_t code[] = { 0x39000000, 0xd65f03c0 };
#define MACHINE EM_AARCH64
#else
static const uint8_t code[] = { 0xc6, 0x07, 0x01, 0xc3 };
#define MACHINE EM_X86_64
#endif

static FILE *log_file;
static char log_path[64];
static int dumping;

static inline void open_log(const char *mode)
{
	snprintf(
		log_path, sizeof(log_path), dumping ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	log_file = fopen(log_path, mode);
	if (!log_file)
		exit(1);
	if (dumping) {
		uint32_t header[10] = { 0x4a695444, 1, 40, MACHINE, 0, (uint32_t)getpid() };
		fwrite(header, sizeof(header), 1, log_file);
		(void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log_file), 0);
	}
}

/** Writes the code, perhaps through another mapping than the one that runs it. */
static inline void compile(char *writable, char *at)
{
	memcpy(writable, code, sizeof(code));
	__builtin___clear_cache(at, at + sizeof(code));
}

/** It stays in the buffer of log_file. */
static inline void announce_code(const char *at, const void *bytes, size_t length, const char *name)
{
	static uint64_t index;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t size = 56 + strlen(name) + 1 + length, pid = getpid();
	uint64_t load[] = { size << 32, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
		pid << 32 | pid, (uintptr_t)at, (uintptr_t)at, length, index++ };
	if (dumping) {
		fwrite(load, sizeof(load), 1, log_file);
		fwrite(name, strlen(name) + 1, 1, log_file);
		fwrite(bytes, length, 1, log_file);
	} else {
		fprintf(log_file, "%lx %zx %s\n", (unsigned long)at, length, name);
	}
}

static inline void announce(const char *at, const char *name)
{
	announce_code(at, code, sizeof(code), name);
}

/** The code takes so many page faults. */
static inline void run(char *at, int faults)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (faults--) {
		((void (*)(char *))at)(page);
		madvise(page, 1, MADV_DONTNEED);
	}
	munmap(page, 1);
}
