// ATB keys its tiling cache on a kernel's parameter. Here the operation caches whole plans, so this only checks that
// the type has the comparison that ATB needs.
#pragma once

#include <utility>

#define REG_OP_PARAM(Type)                                                                                             \
    static_assert(sizeof(std::declval<const Type &>() == std::declval<const Type &>()) > 0, #Type " needs operator==")
