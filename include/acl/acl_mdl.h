// Clients include this header by name. ACL's offline-model calls (aclmdl*) are not provided.
#pragma once

#include "acl_base.h"
#include "acl_rt.h"
