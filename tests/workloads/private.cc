// Page faults in inlined functions that gcc gives no linker's name, and whose own names are alike.
// The function that nothing calls is larger than the addresses of all the others.
#include "workload.h"

#define INLINED __attribute__((always_inline))

namespace
{
struct Reader {
	INLINED void step()
	{
		FAULT_PAGES(100);
	}
};

struct Writer {
	INLINED void step();
};

inline void Writer::step()
{
	FAULT_PAGES(200);
}
} // namespace

namespace work
{
WHOLE void all()
{
	Reader().step();
	Writer().step();
	[]() INLINED { FAULT_PAGES(300); }();
	[]() INLINED { FAULT_PAGES(400); }();
}
} // namespace work

volatile int sink;

static inline INLINED void two_lines()
{
	sink = 1;
	sink = 2;
}

#define TIMES_16(x) x x x x x x x x x x x x x x x x

static inline INLINED void many_lines()
{
	TIMES_16(two_lines(); two_lines();)
}

void never_called()
{
	TIMES_16(many_lines(); many_lines();)
}

int main()
{
	work::all();
}
