// Something for g++ -O2 to work on for some seconds. It is never run.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

std::vector<std::string> commonest_words(const std::string &text, const std::string &pattern)
{
	std::map<std::string, int> counts;
	const std::regex word(pattern);
	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		counts[at->str()]++;

	std::vector<std::pair<std::string, int>> rows(counts.begin(), counts.end());
	std::stable_sort(rows.begin(), rows.end(),
		[](const auto &a, const auto &b) { return a.second > b.second; });
	std::vector<std::string> lines;
	for (const auto &row : rows) {
		std::ostringstream line;
		line << row.second << ' ' << std::regex_replace(row.first, word, "<$&>");
		lines.push_back(line.str());
	}
	return lines;
}
