/* late_code: spends some 300 ms in the wp512 module, which must be loaded, and as long in a BPF
 * program named "busy". */
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "workload.h"

enum { SPELL_NS = 300000000, STEPS = 2000 };

static int run_module(void)
{
	static char block[1 << 16];
	struct sockaddr_alg hash = {
		.salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"
	};
	int listener = socket(AF_ALG, SOCK_SEQPACKET, 0);
	if (bind(listener, (struct sockaddr *)&hash, sizeof(hash)) < 0)
		return 1;
	int fd = accept(listener, NULL, NULL);
	for (uint64_t end = thread_time_ns() + SPELL_NS; thread_time_ns() < end;)
		if (write(fd, block, sizeof(block)) < 0)
			return 2;
	return 0;
}

static int run_bpf(void)
{
	static struct bpf_insn code[STEPS + 2] = { { .code = BPF_ALU64 | BPF_MOV, .imm = 1 } };
	for (int i = 1; i <= STEPS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV, .imm = 3 };
	code[STEPS + 1].code = BPF_JMP | BPF_EXIT;
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insns = (uintptr_t)code,
		.insn_cnt = STEPS + 2,
		.license = (uintptr_t) "MIT",
		.prog_name = "busy" };
	int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	static char packet[64];
	static union bpf_attr run;
	run.test.prog_fd = fd;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	for (uint64_t end = thread_time_ns() + SPELL_NS; thread_time_ns() < end;) {
		union bpf_attr attempt = run;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attempt, sizeof(attempt)) < 0)
			return 3;
	}
	return 0;
}

int main(void)
{
	return run_module() ?: run_bpf();
}
