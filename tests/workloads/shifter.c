/* shifter ORDER...: changes who it is, and takes exact numbers of page faults in between.
 *
 *   N          N faults in touch_pages()       name=X    renames the thread
 *   cpu=N      moves there                     uid=N     becomes that user
 *   exec=PATH  goes on as that program         say       prints its pid
 *   ( ... )    a child does these, and is waited for
 *   wait       reads a line                    maps=N    maps and unmaps code N times
 *   leave      goes on in a new thread, once the first has exited
 *   sleep=MS   sleeps                          call=PATH loads it, calls exported(), unloads it
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

static pthread_t first_thread;

static WHOLE __attribute__((aligned(4096))) void touch_pages(long count)
{
	FAULT_PAGES(count);
}

/* Shares a page with touch_pages(), so that fetching that function's code cannot fault. */
static WHOLE void load_code(void)
{
	KEEP_FRAME();
}

static void obey(char **orders);

static void *take_over(void *orders)
{
	pthread_join(first_thread, NULL);
	obey(orders);
	exit(0);
}

/* The parent gets the closing bracket, and the child the opening one. */
static char **branch(char **orders)
{
	pid_t child = fork();
	if (child == 0)
		return orders;
	waitpid(child, NULL, 0);
	for (int depth = 1; depth; depth += (**orders == '(') - (**orders == ')'))
		orders++;
	return orders;
}

static void await_line(void)
{
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
		;
}

static void obey(char **orders)
{
	for (; *orders && **orders != ')'; orders++) {
		char *order = *orders, *value = strchr(order, '=') ? strchr(order, '=') + 1 : order;
		load_code();
		if (*order == '(') {
			orders = branch(orders);
		} else if (strncmp(order, "name=", 5) == 0) {
			prctl(PR_SET_NAME, value);
		} else if (strncmp(order, "cpu=", 4) == 0) {
			move_to_cpu(atoi(value));
		} else if (strncmp(order, "uid=", 4) == 0) {
			if (setuid((uid_t)atoi(value)) < 0)
				exit(4);
		} else if (strncmp(order, "exec=", 5) == 0) {
			*orders = value;
			execv(value, orders);
			exit(5);
		} else if (strncmp(order, "maps=", 5) == 0) {
			for (long left = atol(value); left > 0; left--)
				munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
					1);
		} else if (strncmp(order, "sleep=", 6) == 0) {
			usleep((useconds_t)atoi(value) * 1000);
		} else if (strncmp(order, "call=", 5) == 0) {
			void *library = dlopen(value, RTLD_NOW);
			((void (*)(void))dlsym(library, "exported"))();
			dlclose(library);
		} else if (strcmp(order, "say") == 0) {
			dprintf(STDOUT_FILENO, "%d\n", getpid());
		} else if (strcmp(order, "wait") == 0) {
			await_line();
		} else if (strcmp(order, "leave") == 0) {
			first_thread = pthread_self();
			pthread_create(&(pthread_t){ 0 }, NULL, take_over, orders + 1);
			pthread_exit(NULL);
		} else {
			touch_pages(atol(order));
		}
	}
}

int main(int argc, char **argv)
{
	obey(argv + 1);
	return 0;
}
