/* plugins LIBRARY...: loads each in turn, calls its exported(), unloads it, and prints where that
 * function was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*exported)(void) = library ? dlsym(library, "exported") : NULL;
		if (!exported)
			return 1;
		exported();
		printf("%p\n", (void *)exported);
		dlclose(library);
	}
	return 0;
}
