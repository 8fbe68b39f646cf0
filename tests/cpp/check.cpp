#include "check.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace check {
namespace {

struct Test {
    std::string name;
    void (*body)();
};

std::vector<Test> &Tests()
{
    static std::vector<Test> tests;
    return tests;
}

} // namespace

bool Register(const char *name, void (*body)())
{
    Tests().push_back({name, body});
    return true;
}

void Fail(const char *file, int line, const std::string &message)
{
    throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " + message);
}

void Contains(const std::string &text, const std::string &part, const char *file, int line)
{
    if (text.find(part) == std::string::npos) {
        Fail(file, line, "\"" + text + "\" lacks \"" + part + "\"");
    }
}

} // namespace check

int main(int argc, char **argv)
{
    const std::vector<std::string> wanted(argv + 1, argv + argc);
    int passed = 0;
    int failed = 0;
    for (const auto &test : check::Tests()) {
        if (!wanted.empty() && std::find(wanted.begin(), wanted.end(), test.name) == wanted.end()) {
            continue;
        }
        try {
            test.body();
            ++passed;
        } catch (const std::exception &error) {
            std::cout << "FAILED " << test.name << ": " << error.what() << std::endl;
            ++failed;
        }
    }
    std::cout << passed << " passed, " << failed << " failed" << std::endl;
    return failed == 0 && passed > 0 ? 0 : 1;
}
