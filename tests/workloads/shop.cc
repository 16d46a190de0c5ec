// C++ for probes. Each function of the loop is called ten times, and the checked ones throw in
// five.
#include <cstdio>
#include <filesystem>
#include <pthread.h>
#include <stdexcept>
#include <vector>

#include "workload.h"

static volatile long sink;

namespace shop
{

struct Cart {
	std::vector<int> items;
	WHOLE long total(int rate) const
	{
		return sink = rate * (long)items.size();
	}
	WHOLE long total(int rate, const char *name) const
	{
		return sink = rate + *name;
	}
	WHOLE void add(int item)
	{
		items.push_back(item);
	}
	WHOLE bool operator<(const Cart &other) const
	{
		return items.size() < other.items.size();
	}
};

template <typename A, typename B> WHOLE void weigh(A a, B b)
{
	sink += a + b;
}

WHOLE void check(int i)
{
	if (i % 2)
		throw std::runtime_error("odd");
}

WHOLE void check_twice(int i)
{
	check(i);
	check(i);
	sink++;
}

WHOLE void call_back(void (*function)(int), int i)
{
	function(i);
	sink++;
}

WHOLE void size_of(const std::filesystem::path &path)
{
	sink += (long)std::filesystem::file_size(path);
}

WHOLE void size_or_error(const std::filesystem::path &path)
{
	std::error_code error;
	sink += (long)std::filesystem::file_size(path, error);
}

WHOLE void leave(bool now)
{
	if (now)
		pthread_exit(nullptr);
}

} // namespace shop

int main()
{
	shop::Cart cart;
	int caught = 0;
	for (int i = 0; i < 10; i++) {
		cart.add(i);
		sink += cart.total(i) + cart.total(i, "name") + (cart < shop::Cart());
		shop::weigh(i, 'c');
		shop::call_back(shop::check, 0);
		try {
			shop::check_twice(i);
		} catch (const std::exception &) {
			caught++;
		}
	}
	shop::size_of("/proc/self/exe");
	shop::size_or_error("/proc/self/exe");
	shop::leave(false);
	std::printf("caught %d\n", caught);
}
