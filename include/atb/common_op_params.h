// Parameters of the control operations. Every `rsv` byte must stay zero.
#pragma once

#include <cstdint>

#include "acl/acl.h"

#pragma GCC visibility push(default)
namespace atb {
class Operation;
}

namespace atb::common {

/// Records an event on the operation's stream, or makes that stream wait for it and then resets it.
struct EventParam {
    enum OperatorType : int {
        UNDEFINED = 0,
        RECORD = 1,
        WAIT = 2,
    };

    aclrtEvent event = nullptr;
    OperatorType operatorType = UNDEFINED;
    uint8_t rsv[16] = {};
};

inline bool operator==(const EventParam &left, const EventParam &right)
{
    return left.event == right.event && left.operatorType == right.operatorType;
}

/// Runs one of two operations, chosen at Setup.
struct IfCondParam {
    void *userData = nullptr;         ///< Passed to handle.
    bool (*handle)(void *) = nullptr; ///< True selects opA.
    Operation *opA = nullptr;         ///< Not owned; nor is opB.
    Operation *opB = nullptr;
    uint8_t rsv[32] = {};
};

} // namespace atb::common
#pragma GCC visibility pop
