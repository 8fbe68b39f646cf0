// Help for a misspelt name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace atb_py::json {

/// The candidate that `given` most likely stands for, whatever its case and underscores; empty if none is close.
std::string Closest(std::string_view given, const std::vector<std::string> &candidates);

/// The end of an error message: the closest candidate as a question, or else all of them.
std::string Suggest(std::string_view given, const std::vector<std::string> &candidates);

/// `text`, cut short at a whole character if it would swamp a message.
std::string Abridge(std::string_view text, size_t limit = 60);

} // namespace atb_py::json
