// The sequence lengths that the training operators on unpadded batches take in their parameters.
#pragma once

#include "ops/desc.h"

namespace atb {

/// Throws ERROR_INVALID_PARAM unless there are 1 to 32 lengths, each from 1 to `longest`. Returns their sum.
template <class List> int64_t RequireLengths(const char *field, const List &lengths, int64_t longest = INT32_MAX)
{
    ATB_REQUIRE(lengths.size() >= 1 && lengths.size() <= 32, ERROR_INVALID_PARAM, "{} has {} entries; give 1 to 32",
                field, lengths.size());
    int64_t total = 0;
    for (size_t i = 0; i < lengths.size(); ++i) {
        ATB_REQUIRE(lengths[i] >= 1 && lengths[i] <= longest, ERROR_INVALID_PARAM, "{}[{}] is {}; use 1 to {}", field,
                    i, lengths[i], longest);
        total += lengths[i];
    }
    return total;
}

} // namespace atb
