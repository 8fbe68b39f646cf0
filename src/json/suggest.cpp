#include "json/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace atb_py::json {
namespace {

std::string Fold(std::string_view name)
{
    std::string folded;
    for (const unsigned char c : name.substr(0, 128)) {
        if (c != '_' && c != ' ' && c != '-') {
            folded += static_cast<char>(std::tolower(c));
        }
    }
    // Every operator's name ends so, which would make them all look alike.
    for (const std::string_view suffix : {"operation", "param"}) {
        if (folded.size() > suffix.size() && folded.substr(folded.size() - suffix.size()) == suffix) {
            folded.resize(folded.size() - suffix.size());
        }
    }
    return folded;
}

size_t EditDistance(std::string_view from, std::string_view to)
{
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), size_t{0});
    for (const char c : from) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); ++j) {
            const size_t replaced = diagonal + (c == to[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::string Closest(std::string_view given, const std::vector<std::string> &candidates)
{
    const std::string wanted = Fold(given);
    std::string closest;
    size_t least = SIZE_MAX;
    for (const std::string &candidate : candidates) {
        const std::string folded = Fold(candidate);
        const size_t distance = EditDistance(wanted, folded);
        const bool isPart = wanted.size() >= 3 && folded.find(wanted) != std::string::npos;
        if (distance < least && (isPart || distance <= (wanted.size() + 2) / 3)) {
            least = distance;
            closest = candidate;
        }
    }
    return closest;
}

std::string Suggest(std::string_view given, const std::vector<std::string> &candidates)
{
    if (const std::string closest = Closest(given, candidates); !closest.empty()) {
        return "did you mean \"" + closest + "\"?";
    }
    std::string list;
    for (const std::string &candidate : candidates) {
        list += (list.empty() ? "" : ", ") + candidate;
    }
    return list.empty() ? "there are none" : "use one of " + list;
}

std::string Abridge(std::string_view text, size_t limit)
{
    if (text.size() <= limit) {
        return std::string(text);
    }
    while (limit > 0 && (static_cast<unsigned char>(text[limit]) & 0xC0) == 0x80) {
        --limit;
    }
    return std::string(text.substr(0, limit)) + "...";
}

} // namespace atb_py::json
