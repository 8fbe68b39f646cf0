#include "launcher/program.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "launcher/process.h"

namespace atb_py::launcher {
namespace {

constexpr const char *DIGITS = "0123456789";

struct PythonCommand {
    char option = 0; ///< 'c', 'm', or 0 for a script.
    std::string target{};
    std::vector<std::string> arguments{};
};

PythonCommand ParsePythonCommand(const std::vector<std::string> &words)
{
    for (size_t i = 1; i < words.size(); ++i) {
        const std::string &word = words[i];
        if (word.size() < 2 || word[0] != '-') {
            return {0, word};
        }
        if (word[1] == '-') {
            i += word == "--check-hash-based-pycs" ? 1 : 0;
            continue;
        }
        // Options may be run together, and the value of the last may follow with no space.
        const size_t position = word.find_first_of("cmWX");
        if (position == std::string::npos) {
            continue;
        }
        std::string value = word.substr(position + 1);
        if (value.empty() && i + 1 < words.size()) {
            value = words[++i];
        }
        if (word[position] == 'c' || word[position] == 'm') {
            return {word[position], value, {words.begin() + static_cast<ptrdiff_t>(i) + 1, words.end()}};
        }
    }
    return {};
}

/// The real path of a file that the process's command names, or "". PWD serves if the process has moved since.
std::string Locate(pid_t process, const std::string &name)
{
    for (const std::string &folder : {FolderOf(process), EnvironmentOf(process)["PWD"]}) {
        std::error_code error;
        const std::filesystem::path path = std::filesystem::canonical(std::filesystem::path(folder) / name, error);
        if (!error && !name.empty()) {
            return path;
        }
    }
    return "";
}

std::string NameModule(pid_t process, const PythonCommand &command)
{
    std::string relative = command.target;
    std::replace(relative.begin(), relative.end(), '.', '/');
    std::string name =
        "-m " + command.target + " " + Locate(process, relative + ".py") + Locate(process, relative + "/__main__.py");
    // A module such as pdb or cProfile runs a script in its turn.
    for (const std::string &argument : command.arguments) {
        if (std::filesystem::path(argument).extension() == ".py") {
            return name + " " + Locate(process, argument);
        }
    }
    return name;
}

bool IsDigit(char character) { return character >= '0' && character <= '9'; }

std::vector<std::string> SplitAtNumbers(const std::string &text)
{
    std::vector<std::string> runs;
    for (size_t begin = 0; begin < text.size(); begin += runs.back().size()) {
        const bool isNumber = IsDigit(text[begin]);
        const size_t end = isNumber ? text.find_first_not_of(DIGITS, begin) : text.find_first_of(DIGITS, begin);
        runs.push_back(text.substr(begin, end - begin));
    }
    return runs;
}

[[maybe_unused]] const Program &g_programAtLoad = Program::Own();

} // namespace

Program Program::Of(pid_t process)
{
    Program program;
    program.path_ = ExecutableOf(process);
    if (std::filesystem::path(program.path_).filename().string().rfind("python", 0) != 0) {
        return program;
    }
    const PythonCommand command = ParsePythonCommand(ArgumentsOf(process));
    if (command.option == 'c' && command.target.find("from multiprocessing.") == 0) {
        return Of(ParentOf(process)); // A worker runs the program that spawned it.
    }
    if (command.option == 'c') {
        program.path_ = "-c ";
        program.text_ = SplitAtNumbers(command.target);
    } else if (command.option == 'm') {
        program.path_ = NameModule(process, command);
    } else {
        const std::string script = Locate(process, command.target);
        program.path_ = "python " + (script.empty() ? command.target : script);
    }
    return program;
}

const Program &Program::Own()
{
    static const Program &own = *new Program(Of(getpid()));
    return own;
}

std::string Program::Name(int size) const
{
    std::string name = path_;
    for (const std::string &run : text_) {
        const bool mayBeRank = IsDigit(run[0]) && std::strtod(run.c_str(), nullptr) < size;
        name += mayBeRank ? "0" : run;
    }
    return name;
}

bool Program::DiffersOnlyInRank(int rank, const Program &other, int otherRank) const
{
    for (size_t i = 0; i < std::min(text_.size(), other.text_.size()); ++i) {
        const bool areRanks = text_[i] == std::to_string(rank) && other.text_[i] == std::to_string(otherRank);
        if (text_[i] != other.text_[i] && !areRanks) {
            return false;
        }
    }
    return true;
}

} // namespace atb_py::launcher
