// The ACL runtime: devices, memory, streams and events. Valid as C and as C++.
#pragma once

#include "acl_base.h"
#include "acl_mdl.h"
#include "acl_op.h"
#include "acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Optional, and allowed once until aclFinalize. `configPath` may be null; the file is not read.
ACL_FUNC_VISIBILITY aclError aclInit(const char *configPath);
/// Waits for queued work. Memory and streams need not have been released.
ACL_FUNC_VISIBILITY aclError aclFinalize(void);
/// Why this thread's last failing call failed, or null if none has failed since the text was last fetched.
ACL_FUNC_VISIBILITY const char *aclGetRecentErrMsg(void);

#ifdef __cplusplus
}
#endif
