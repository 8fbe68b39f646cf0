// The functions that every parameter struct needs.
#pragma once

#include <algorithm>
#include <new>

#include "atb/operation.h"
#include "atb/utils/error.h"
#include "atb/utils/log.h"
#include "atb_py/ext.h"

namespace atb {

template <size_t N> bool IsZeroed(const uint8_t (&bytes)[N])
{
    return std::all_of(bytes, bytes + N, [](uint8_t byte) { return byte == 0; });
}

constexpr const char *RSV_RULE = "the parameter's rsv holds a byte that is not 0; it is reserved and must stay zeroed";

/// Throws unless `operation` is an `Op`.
template <class Op, class Base> Op &RequireOperation(Base *operation, const char *name)
{
    ATB_REQUIRE(operation != nullptr, ERROR_INVALID_PARAM, "the operation is null");
    Op *typed = dynamic_cast<Op *>(operation);
    ATB_REQUIRE(typed != nullptr, ERROR_INVALID_PARAM, "the parameter belongs to {}, not to {}", name,
                operation->GetName());
    return *typed;
}

} // namespace atb

/// Returns ERROR_INVALID_PARAM from the calling function if a reserved byte is set.
#define OP_PARAM_RSV_CHECK(param)                                                                                      \
    do {                                                                                                               \
        if (!::atb::IsZeroed((param).rsv)) {                                                                           \
            return ::atb_py::ReportError(::atb::ERROR_INVALID_PARAM,                                                   \
                                         std::string("CreateOperation: ") + ::atb::RSV_RULE);                          \
        }                                                                                                              \
    } while (false)

/// Defines Create, Clone and Update in namespace atb, from `bool ParamCheck(param)`, `==`, GetParam and SetParam.
#define OPERATION_PARAM_FUNCS(Op, Param)                                                                               \
    static void RequireValid(const Param &param)                                                                       \
    {                                                                                                                  \
        CallHook(#Op, "ParamCheck", [&] { return ParamCheck(param) ? NO_ERROR : ERROR_INVALID_PARAM; });               \
    }                                                                                                                  \
    template <> Status CreateOperation(const Param &opParam, Operation **operation)                                    \
    {                                                                                                                  \
        return Guard(#Op, ERROR_INTERNAL_ERROR, [&] {                                                                  \
            ATB_REQUIRE(operation != nullptr, ERROR_INVALID_PARAM, "the result pointer is null");                      \
            ATB_REQUIRE(IsZeroed(opParam.rsv), ERROR_INVALID_PARAM, RSV_RULE);                                         \
            RequireValid(opParam);                                                                                     \
            *operation = new Op(opParam);                                                                              \
        });                                                                                                            \
    }                                                                                                                  \
    template <> Status CloneOperationParam(const Operation *operation, Param &opParam)                                 \
    {                                                                                                                  \
        return Guard("CloneOperationParam", ERROR_INTERNAL_ERROR,                                                      \
                     [&] { opParam = RequireOperation<const Op>(operation, #Op).GetParam(); });                        \
    }                                                                                                                  \
    template <> Status UpdateOperationParam(Operation *operation, const Param &opParam)                                \
    {                                                                                                                  \
        return Guard("UpdateOperationParam", ERROR_INTERNAL_ERROR, [&] {                                               \
            Op &typed = RequireOperation<Op>(operation, #Op);                                                          \
            RequireValid(opParam);                                                                                     \
            if (!(typed.GetParam() == opParam)) {                                                                      \
                typed.SetParam(opParam);                                                                               \
                typed.ForgetPlans();                                                                                   \
            }                                                                                                          \
        });                                                                                                            \
    }
