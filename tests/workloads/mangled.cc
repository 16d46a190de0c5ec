// Takes 300 page faults in a function in an unnamed namespace and 200 in a template's member,
// and has plenty of the standard library inlined into it.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "workload.h"

namespace
{
WHOLE void hidden(int)
{
	FAULT_PAGES(300);
}
} // namespace

namespace shapes
{
template <typename T> struct box {
	WHOLE void fill(const std::string &)
	{
		FAULT_PAGES(200);
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	std::sort(words.begin(), words.end(),
		[](const auto &a, const auto &b) { return a.size() < b.size(); });
	std::map<std::string, int> seen;
	for (const auto &word : words)
		seen[word]++;
	hidden(seen[words[0]]);
	shapes::box<int>().fill(words[0]);
}
