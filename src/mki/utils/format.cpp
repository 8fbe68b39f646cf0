#include "mki/utils/format.h"

#include <cstdio>

#include "mki/types.h"

namespace Mki {

void AppendNumber(std::string &text, long long value) { text += std::to_string(value); }
void AppendNumber(std::string &text, unsigned long long value) { text += std::to_string(value); }

void AppendNumber(std::string &text, double value)
{
    char digits[32];
    std::snprintf(digits, sizeof(digits), "%g", value);
    text += digits;
}

void AppendName(std::string &text, aclDataType dtype) { text += GetStrWithDType(dtype); }
void AppendName(std::string &text, aclFormat format) { text += GetStrWithFormat(format); }

std::string FormatList(const char *pattern, std::initializer_list<FormatArgument> arguments)
{
    std::string text;
    std::string_view rest = pattern;
    for (const FormatArgument &argument : arguments) {
        const size_t at = rest.find("{}");
        if (at == std::string_view::npos) {
            break;
        }
        text += rest.substr(0, at);
        argument.append(text, argument.value);
        rest.remove_prefix(at + 2);
    }
    return text += rest;
}

} // namespace Mki
