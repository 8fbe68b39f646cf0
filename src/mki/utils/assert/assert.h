// Checks that log their message and then run a statement, usually a return.
#pragma once

#include "mki/utils/log/log.h"

#define UNUSED_VALUE(x) static_cast<void>(x)

#define MKI_CHECK(condition, message, statement)                                                                       \
    if (condition) {                                                                                                   \
    } else {                                                                                                           \
        MKI_LOG(ERROR) << message;                                                                                     \
        statement;                                                                                                     \
    }

#define MKI_CHECK_NO_LOG(condition, statement)                                                                         \
    if (condition) {                                                                                                   \
    } else {                                                                                                           \
        statement;                                                                                                     \
    }
