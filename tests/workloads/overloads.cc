// Functions whose names read alike. Each takes as many page faults as its body says.
// With -DWITHOUT_DOUBLE, work(int) has no overload. With -DON_REQUEST, it prints "ready", waits for
// a line, prints "done" after its work, and ends with its input.
#include <stdio.h>

#include "workload.h"

WHOLE void work(int)
{
	FAULT_PAGES(300);
}

#ifndef WITHOUT_DOUBLE
WHOLE void work(double)
{
	FAULT_PAGES(100);
}
#endif

WHOLE void alone(int, const char *)
{
	FAULT_PAGES(20);
}

WHOLE void half_used(int)
{
	FAULT_PAGES(30);
}

WHOLE void half_used(char *)
{
}

struct cart {
	WHOLE cart()
	{
		FAULT_PAGES(40);
	}
	WHOLE void total() &
	{
		FAULT_PAGES(50);
	}
	WHOLE void total() const &
	{
		FAULT_PAGES(60);
	}
	WHOLE void total() &&
	{
		FAULT_PAGES(70);
	}
	__attribute__((always_inline)) void add(int)
	{
		FAULT_PAGES(110);
	}
	__attribute__((always_inline)) void add(int, long)
	{
		FAULT_PAGES(120);
	}
	__attribute__((always_inline)) void clear(int)
	{
		FAULT_PAGES(130);
	}
};

static void say_and_wait(const char *word)
{
#ifdef ON_REQUEST
	char line[64];
	puts(word);
	if (fflush(stdout) != 0 || !fgets(line, sizeof(line), stdin))
		exit(0);
#endif
}

int main()
{
	say_and_wait("ready");
	work(1);
#ifndef WITHOUT_DOUBLE
	work(1.0);
#endif
	alone(1, "");
	half_used(1);
	cart one;
	one.total();
	static_cast<const cart &>(one).total();
	static_cast<cart &&>(one).total();
	one.add(1);
	one.add(1, 2);
	one.clear(1);
	[]() WHOLE { FAULT_PAGES(80); }();
	[]() WHOLE { FAULT_PAGES(90); }();
	say_and_wait("done");
}
