// A large C++ program that is nearly all inlined library code. Each -DUNIT=N is one unit with types
// of its own; without UNIT it is main(), which runs every unit's jobs for SECONDS of CPU time.
#include <algorithm>
#include <ctime>
#include <deque>
#include <map>
#include <regex>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

using job = size_t (*)();
std::vector<job> &jobs();

#ifdef UNIT
template <int Unit, int Kind> struct item {
	std::string name;
	unsigned rank;
	bool operator<(const item &other) const
	{
		return std::tie(rank, name) < std::tie(other.rank, other.name);
	}
};

template <int Unit, int Kind> size_t shuffle()
{
	using thing = item<Unit, Kind>;
	std::vector<thing> all;
	for (unsigned i = 0; i < 500; i++)
		all.push_back({ std::to_string(i * 2654435761U), i * 7919 % (31 + Kind) });
	std::stable_sort(all.begin(), all.end());
	std::set<thing> ordered(all.rbegin(), all.rend());
	std::unordered_map<std::string, std::deque<thing>> by_prefix;
	for (const thing &each : ordered)
		by_prefix[each.name.substr(0, 2)].push_back(each);
	std::map<thing, size_t> counts;
	for (auto &group : by_prefix) {
		std::sort(group.second.rbegin(), group.second.rend());
		counts[group.second.front()] += group.second.size();
	}
	static const std::regex pattern("([1-4]+)(0|9)[0-9]*");
	return counts.size() + std::count_if(all.begin(), all.begin() + 50, [](const thing &each) {
		return std::regex_match(each.name, pattern);
	});
}

template <int... Kinds> static bool enlist(std::integer_sequence<int, Kinds...>)
{
	(jobs().push_back(shuffle<UNIT, Kinds>), ...);
	return true;
}

static const bool enlisted = enlist(std::make_integer_sequence<int, 8>());
#else
std::vector<job> &jobs()
{
	static std::vector<job> all;
	return all;
}

int main(int argc, char **argv)
{
	size_t sum = 0;
	while (std::clock() < std::stod(argv[1]) * CLOCKS_PER_SEC)
		for (job each : jobs())
			sum += each();
	return sum == 0;
}
#endif
