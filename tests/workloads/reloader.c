/* reloader ORDER...: runs plugins that take each other's place. Each run takes 100 page faults,
 * and a few more where it meets a page for the first time.
 *
 *   load=PATH  unloads the plugin, and loads this one where it was
 *   early      runs its first function          late    runs its second
 *   linked     runs the linked library          own     runs in_program()
 *   flood      maps code until any ring is full cpu=N   moves there
 *   burn       makes each run take 30 ms more   say     prints its pid
 *   ( ... )    a forked child does these        wait    reads a line
 *   [ ... ]    a child that shares the memory does, and the parent is held as by vfork
 *   exec=PATH  goes on as that program
 *
 * With -DPLUGIN=NAME this is a library with early_NAME() and late_NAME().
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

#define RUNNER(name)                                           \
	WHOLE __attribute__((aligned(1024))) void name(int ms) \
	{                                                      \
		FAULT_PAGES(100);                              \
		if (ms)                                        \
			BURN_US(1000 * ms);                    \
	}

#ifdef PLUGIN

#define JOIN(a, b) a##b
#define JOINED(a, b) JOIN(a, b)

void JOINED(early_, PLUGIN)(int ms), JOINED(late_, PLUGIN)(int ms);
RUNNER(JOINED(early_, PLUGIN))
RUNNER(JOINED(late_, PLUGIN))
void (*const runners[])(int) = { JOINED(early_, PLUGIN), JOINED(late_, PLUGIN) };

#else

void early_linked(int ms);
static RUNNER(in_program)

	static void *plugin;
static void (**runners)(int);
static int burn_ms;

static void load(const char *path)
{
	void *before = runners;
	if (plugin)
		dlclose(plugin);
	plugin = dlopen(path, RTLD_NOW);
	runners = plugin ? dlsym(plugin, "runners") : NULL;
	if (!runners || (before && before != runners))
		exit(4);
}

static int obey(void *orders);

/* Gives the closing bracket. */
static char **branch(char **orders)
{
	static char stack[1 << 18];
	int flags = **orders == '[' ? CLONE_VM | CLONE_VFORK : 0;
	int status = 1;
	waitpid(clone(obey, stack + sizeof(stack), flags | SIGCHLD, orders + 1), &status, 0);
	if (status)
		exit(5);
	while (!strchr(")]", **orders))
		orders++;
	return orders;
}

static int obey(void *first)
{
	for (char **orders = first; *orders && !strchr(")]", **orders); orders++) {
		char *order = *orders, *value = strchr(order, '=') ? strchr(order, '=') + 1 : order;
		if (strchr("([", *order)) {
			orders = branch(orders);
		} else if (strncmp(order, "load=", 5) == 0) {
			load(value);
		} else if (strncmp(order, "cpu=", 4) == 0) {
			move_to_cpu(atoi(value));
		} else if (strncmp(order, "exec=", 5) == 0) {
			*orders = value;
			execv(value, orders);
			exit(6);
		} else if (strcmp(order, "early") == 0 || strcmp(order, "late") == 0) {
			runners[*order == 'l'](burn_ms);
		} else if (strcmp(order, "linked") == 0) {
			early_linked(burn_ms);
		} else if (strcmp(order, "own") == 0) {
			in_program(burn_ms);
		} else if (strcmp(order, "burn") == 0) {
			burn_ms = 30;
		} else if (strcmp(order, "flood") == 0) {
			for (int left = 40000; left > 0; left--)
				munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
					1);
		} else if (strcmp(order, "say") == 0) {
			dprintf(STDOUT_FILENO, "%d\n", getpid());
		} else {
			for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
				;
		}
	}
	return 0;
}

int main(int argc, char **argv)
{
	return obey(argv + 1);
}

#endif
