// Preloaded, this ends the process at a call that our runtime forgives and CANN's documentation forbids.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include <dlfcn.h>

#include "acl/acl.h"

#define NEXT(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace {

bool g_started = false;

void Require(bool holds, const char *call, const char *rule)
{
    if (!holds) {
        std::fprintf(stderr, "strict runtime: %s %s\n", call, rule);
        std::abort();
    }
}

aclrtContext CurrentContext(const char *call)
{
    aclrtContext context = nullptr;
    Require(aclrtGetCurrentContext(&context) == ACL_SUCCESS && context != nullptr, call, "needs a current context");
    return context;
}

/// A stream belongs to the context in which it is first seen. Handles are never reused.
void RequireOwner(aclrtStream stream, const char *call)
{
    static std::mutex mutex;
    static auto *owners = new std::map<aclrtStream, aclrtContext>;
    const aclrtContext context = CurrentContext(call);
    const std::lock_guard lock(mutex);
    Require(owners->emplace(stream, context).first->second == context, call, "needs the stream's own context");
}

} // namespace

aclError aclInit(const char *path)
{
    g_started = true;
    return NEXT(aclInit)(path);
}

aclError aclrtSetDevice(int32_t device)
{
    Require(g_started, __func__, "needs aclInit first");
    return NEXT(aclrtSetDevice)(device);
}

aclError aclrtFree(void *memory)
{
    CurrentContext(__func__);
    return NEXT(aclrtFree)(memory);
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    const aclError code = NEXT(aclrtCreateStream)(stream);
    if (code == ACL_SUCCESS) {
        RequireOwner(*stream, __func__);
    }
    return code;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    RequireOwner(stream, __func__);
    return NEXT(aclrtDestroyStream)(stream);
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    RequireOwner(stream, __func__);
    return NEXT(aclrtSynchronizeStream)(stream);
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    RequireOwner(stream, __func__);
    return NEXT(aclrtRecordEvent)(event, stream);
}

aclError aclrtMemcpyAsync(void *to, size_t room, const void *from, size_t size, aclrtMemcpyKind kind,
                          aclrtStream stream)
{
    RequireOwner(stream, __func__);
    Require(kind >= ACL_MEMCPY_DEVICE_TO_DEVICE, __func__, "needs page-locked host memory");
    return NEXT(aclrtMemcpyAsync)(to, room, from, size, kind, stream);
}
