// The C++ tests' frame: TEST(Name) { CHECK(...); }. A program runs the tests that its arguments name, or all of them.
#pragma once

#include <sstream>
#include <string>

namespace check {

bool Register(const char *name, void (*body)());
[[noreturn]] void Fail(const char *file, int line, const std::string &message);

template <class Actual, class Expected>
void Equal(const Actual &actual, const Expected &expected, const char *text, const char *file, int line)
{
    if (!(actual == expected)) {
        std::ostringstream message;
        message << text << " is " << actual << ", expected " << expected;
        Fail(file, line, message.str());
    }
}

void Contains(const std::string &text, const std::string &part, const char *file, int line);

} // namespace check

#define TEST(Name)                                                                                                     \
    static void Name();                                                                                                \
    [[maybe_unused]] static const bool Name##IsRegistered = check::Register(#Name, Name);                              \
    static void Name()

#define CHECK(...) ((__VA_ARGS__) ? void() : check::Fail(__FILE__, __LINE__, #__VA_ARGS__))
#define CHECK_EQ(actual, expected) check::Equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) check::Contains(text, part, __FILE__, __LINE__)
