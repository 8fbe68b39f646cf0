// Registers kernel-side classes under their own names. add_operation defines the two macros used here.
#pragma once

#include "mki/base/kernel_base.h"
#include "mki/base/operation_base.h"
#include "mki/utils/assert/assert.h"
#include "mki/utils/log/log.h"

#if !defined(OpSpace) || !defined(OperationPlaceHolder)
#error "a source that includes mki_loader/op_register.h must be listed in add_operation"
#endif

namespace OpSpace {
using namespace Mki;
}

#define REG_OPERATION(Class)                                                                                           \
    [[maybe_unused]] static const bool Class##IsRegistered = ::Mki::ModuleRegistry().AddOperation(new Class(#Class))

#define REG_KERNEL_BASE(Class)                                                                                         \
    [[maybe_unused]] static const bool Class##IsRegistered = ::Mki::ModuleRegistry().AddKernel(                        \
        OperationPlaceHolder, #Class,                                                                                  \
        [](const std::string &name, const ::Mki::BinHandle *handle) -> ::Mki::KernelBase * {                           \
            return new Class(name, handle);                                                                            \
        })
