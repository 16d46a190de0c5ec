/* Has the symbols and the x86-64 trampoline of CPython 3.12. main() enters the "interpreter" three
 * deep, each time through a copy of the trampoline, and leaf() then uses 200 ms of CPU time. */
#include <string.h>

#include "workload.h"

typedef void interpreter_fn(long depth);

__attribute__((section(".PyRuntime"))) void (*trampoline)(long, long, long, interpreter_fn *);

extern const char _Py_trampoline_func_start[];
__asm__(".pushsection .text; .globl _Py_trampoline_func_start; _Py_trampoline_func_start:"
	"sub $8, %rsp; call *%rcx; add $8, %rsp; ret; .popsection");

static WHOLE void leaf(void)
{
	BURN_US(200000);
}

WHOLE void _PyEval_EvalFrameDefault(long depth)
{
	if (depth > 1)
		trampoline(depth - 1, 0, 0, _PyEval_EvalFrameDefault);
	else
		leaf();
	KEEP_FRAME();
}

int main(void)
{
	trampoline = memcpy(mmap(NULL, 16, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		_Py_trampoline_func_start, 16);
	trampoline(3, 0, 0, _PyEval_EvalFrameDefault);
	return 0;
}
