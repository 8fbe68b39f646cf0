// The opaque types of the aclnn interface.
#pragma once

#include <stdint.h>

#include "acl/acl_base.h"

#ifdef __cplusplus
#include <cstdlib>
#endif

typedef struct aclTensor aclTensor;
typedef struct aclTensorList aclTensorList;
typedef struct aclIntArray aclIntArray;
typedef struct aclOpExecutor aclOpExecutor;
typedef int32_t aclnnStatus;
