/* A party's stack as text. The kernel's frames are much the same in every wait, so they are run
 * together, and the program's frames keep a line each. */
#include "base/text.h"
#include "view/waits/parts.h"

enum { PAGE_COLUMNS = 100 };

static bool is_one_of(const struct named_frame *frame, const char *const *starts)
{
	for (; frame->function && *starts; starts++)
		if (text_starts_with(frame->function, *starts))
			return true;
	return false;
}

/** Leaves out what every sleep or wake-up ends in, and what every system call begins with. */
static struct stack_part telling_part(struct stack_part kernel)
{
	static const char *const scheduler[] = { "__schedule", "schedule", "try_to_wake_up", NULL };
	static const char *const entries[] = { "entry_SYSCALL_", "do_syscall_", "x64_sys_call",
		"el0t_64_sync", "el0_svc", "do_el0_svc", "invoke_syscall", NULL };
	for (; kernel.depth > 1 && is_one_of(kernel.frames[0], scheduler); kernel.depth--)
		kernel.frames++;
	while (kernel.depth > 1 && is_one_of(kernel.frames[kernel.depth - 1], entries))
		kernel.depth--;
	return kernel;
}

static void put_kernel_frames(struct buf *out, struct stack_part part, size_t indent)
{
	static const char label[] = "kernel: ", arrow[] = " <- ";
	const size_t unnamed_width = sizeof("[kernel.kallsyms]+0x0123456789abcdef") - 1;
	size_t column = 0;
	for (uint32_t at = 0; at < part.depth; at++) {
		const struct named_frame *frame = part.frames[at];
		size_t width = frame->function ? text_width(frame->function) : unnamed_width;
		if (!at || column + strlen(arrow) + width > PAGE_COLUMNS) {
			buf_printf(out, "%s%*s%*s", at ? "\n" : "", (int)indent, "",
				(int)strlen(label), at ? arrow : label);
			column = indent + strlen(label);
		} else {
			buf_puts(out, arrow);
			column += strlen(arrow);
		}
		stack_put_frame(out, frame);
		column += width;
	}
	if (part.depth)
		buf_putc(out, '\n');
}

void party_put_stack(
	const struct waits_page *page, const struct party_key *key, size_t indent, struct buf *out)
{
	if (!key->clues)
		return;
	const struct named_stack *stack = key->clues->stack;
	struct stack_part kernel = stack_in_kernel(stack), program = stack_in_program(stack);
	if (key->ender == ENDER_INTERRUPT) {
		kernel.depth = party_depth(key);
		program = (struct stack_part){ 0 };
	}
	uint32_t limit = page->view->max_stack ?: UINT32_MAX;
	kernel = stack_clipped(telling_part(kernel), limit);
	program = stack_clipped(program, limit - kernel.depth);
	put_kernel_frames(out, kernel, indent);
	stack_put_lines(out, program, indent);
	if (!program.depth && kernel.depth && (kernel.is_cut || program.is_cut))
		buf_printf(out, "%*s...\n", (int)indent, "");
}
