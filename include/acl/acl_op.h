// Clients include this header by name. ACL's single-operator calls (aclop*) are not provided.
#pragma once

#include "acl_base.h"
#include "acl_rt.h"
