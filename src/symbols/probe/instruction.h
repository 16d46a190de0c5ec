/* The length of one instruction of x86 or arm64, and where it sends control. Threads: any. */
#pragma once

#include "base/macros.h"

enum instruction_flow {
	FLOW_ON,       /* to the next, or back to the caller */
	FLOW_DIRECT,   /* a call or a jump to target */
	FLOW_BY_SLOT,  /* a call or a jump to the address that is stored at target */
	FLOW_INDIRECT, /* a call or a jump through any other pointer */
};

struct instruction {
	uint8_t size;
	enum instruction_flow flow;
	bool is_call;
	uint64_t target;
	bool adds;	    /* as the instruction before a jump through a switch's table does */
	bool is_emulated;   /* under a probe; the kernel runs any other out of line */
	bool refuses_probe; /* the kernel cannot run it out of line, or would run it wrongly */
};

/** Decodes the instruction at the start of code, which lies at address. machine is an EM_* number.
 * False if it is cut short, or is not one that we know. */
bool instruction_decode(uint16_t machine, const uint8_t *code, size_t size, uint64_t address,
	struct instruction *ret);
