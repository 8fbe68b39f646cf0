// The result of a kernel-side step: a code with its text.
#pragma once

#include <string>

#include "mki/types.h"

#pragma GCC visibility push(default)
namespace Mki {

class Status {
public:
    static Status OkStatus() { return {}; }

    static Status FailStatus(int code, const std::string &message = "")
    {
        Status status;
        status.code_ = code;
        status.message_ = message;
        return status;
    }

    bool Ok() const { return code_ == NO_ERROR; }
    int Code() const { return code_; }
    const std::string &Message() const { return message_; }
    std::string ToString() const { return Ok() ? "ok" : "error " + std::to_string(code_) + ": " + message_; }

private:
    int code_ = NO_ERROR;
    std::string message_;
};

} // namespace Mki
#pragma GCC visibility pop
