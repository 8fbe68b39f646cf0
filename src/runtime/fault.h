// The error that queued work throws. Its stream keeps it and reports it at the next synchronisation.
#pragma once

#include <stdexcept>
#include <string>

#include "acl/acl.h"

namespace atb_py::runtime {

class __attribute__((visibility("default"))) Fault : public std::runtime_error {
public:
    Fault(aclError aclCode, const std::string &message, int32_t atbStatus = 0)
        : std::runtime_error(message), code(aclCode), status(atbStatus)
    {
    }

    aclError code;  ///< What the synchronising call returns.
    int32_t status; ///< The atb::Status that fits the cause, or 0 for none in particular.
};

} // namespace atb_py::runtime
